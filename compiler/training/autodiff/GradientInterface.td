// Derivatives attach from outside the dialect, so that only training pays for them.
#ifndef HLX_GRADIENT_INTERFACE
#define HLX_GRADIENT_INTERFACE

include "mlir/IR/OpBase.td"

def Hlx_Gradient : OpInterface<"GradientOpInterface"> {
  let cppNamespace = "::hlx";
  let description = "Has a rule for reverse-mode differentiation";
  let methods = [
    InterfaceMethod<"Takes the gradients of the results, and adds to those of the operands", "::llvm::LogicalResult",
                    "backpropagate", (ins "::hlx::Builder &":$builder, "::hlx::Adjoints &":$adjoints)>,
  ];
}

#endif
