// What ops say about themselves. Passes match these, and not lists of ops, so a new op gets their rewrites by
// declaring what it is.
#ifndef HLX_INTERFACES
#define HLX_INTERFACES

include "mlir/IR/OpBase.td"

class Hlx_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::hlx::trait"; }

// Each result element depends only on the operands' elements at the same index.
def Hlx_Elementwise : Hlx_Trait<"Elementwise">;

// Its meaning is a decomposition into other ops, in compiler/transforms/decompose.
def Hlx_Composite : Hlx_Trait<"Composite">;

// No gradient passes through it. Any other op needs a rule in compiler/training/autodiff.
def Hlx_NoGradient : Hlx_Trait<"NoGradient">;

class Hlx_Interface<string name, string summary> : OpInterface<name> {
  let cppNamespace = "::hlx";
  let description = summary;
}

class Hlx_Operand<string name, string summary = "">
    : InterfaceMethod<summary, "::mlir::Value", "get" # name, (ins), "return $_op.get" # name # "();">;

// For asking whether a use is this operand, and for replacing it.
class Hlx_OperandUse<string name> : InterfaceMethod<"", "::mlir::OpOperand &", "get" # name # "Mutable">;

def Hlx_View : Hlx_Interface<"ViewOpInterface", "Each result element is one element of the input"> {
  let methods = [
    Hlx_Operand<"Input">,
    Hlx_OperandUse<"Input">,
    InterfaceMethod<"Whether every element keeps its flat index", "bool", "keepsOrder", (ins), "", "return false;">,
    InterfaceMethod<"Whether every element of the input is in the result", "bool", "keepsAllElements", (ins), "",
                    "return true;">,
  ];
}

def Hlx_AlongAxis : Hlx_Interface<"AlongAxisOpInterface", "Moves elements along one axis, and along no other"> {
  let methods = [InterfaceMethod<"", "int64_t", "getAxis">];
}

def Hlx_Reduction : Hlx_Interface<"ReductionOpInterface", "Needs all elements along one axis of an operand"> {
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getReducedInput", (ins), "", "return $_op->getOperand(0);">,
    InterfaceMethod<"The last axis, unless the op says otherwise", "int64_t", "getReducedAxis", (ins), "", [{
      return ::llvm::cast<::mlir::ShapedType>($_op.getReducedInput().getType()).getRank() - 1;
    }]>,
  ];
}

def Hlx_Product : Hlx_Interface<"ProductOpInterface", "A matrix product, which sums over the last axis of `lhs`"> {
  let methods = [Hlx_Operand<"Lhs">, Hlx_Operand<"Rhs">, Hlx_OperandUse<"Lhs">, Hlx_OperandUse<"Rhs">];
}

def Hlx_Attention : Hlx_Interface<"AttentionOpInterface", "Attention, or its gradient"> {
  let methods = [
    Hlx_Operand<"Query">, Hlx_Operand<"Key">, Hlx_Operand<"Value">, Hlx_Operand<"LogSum">,
    Hlx_Operand<"Bias", "May be null, like the next four">, Hlx_Operand<"Position">, Hlx_Operand<"DropoutRate">,
    Hlx_Operand<"RandomKey">, Hlx_Operand<"FirstKey">,
    Hlx_OperandUse<"Query">, Hlx_OperandUse<"Key">, Hlx_OperandUse<"Value">,
    InterfaceMethod<"", "double", "getScale">,
    InterfaceMethod<"", "::std::optional<double>", "getSoftcap">,
    InterfaceMethod<"", "::std::optional<int64_t>", "getAhead">,
    InterfaceMethod<"", "::std::optional<int64_t>", "getBehind">,
    InterfaceMethod<"", "int64_t", "getStream">,
    InterfaceMethod<"Whether the operand holds a vector for each head, and so enters matrix products", "bool",
                    "isMatrixOperand", (ins "::mlir::OpOperand &":$operand)>,
  ];
  let extraClassDeclaration = [{
    /// The pairs of a query and a key that the mask leaves, over all examples and heads.
    int64_t countVisiblePairs();
  }];
}

def Hlx_Indexing : Hlx_Interface<"IndexingOpInterface", "Has integers that each name a row or a class"> {
  let methods = [
    InterfaceMethod<"", "::mlir::OpOperand &", "getIndexOperand">,
    InterfaceMethod<"How many rows or classes there are", "int64_t", "getIndexLimit">,
  ];
}

def Hlx_Update : Hlx_Interface<"UpdateOpInterface", "The result is `base` with some rows changed"> {
  let methods = [Hlx_Operand<"Base">, Hlx_OperandUse<"Base">];
}

def Hlx_Random : Hlx_Interface<"RandomOpInterface", "May draw random numbers"> {
  let methods = [InterfaceMethod<"Ops with different streams draw independently", "int64_t", "getStream">];
}

def Hlx_Root : Hlx_Interface<"RootOpInterface", "Needs a loop structure of its own, so it is the root of a kernel"> {
  let methods = [InterfaceMethod<"", "::hlx::KernelRoot", "getKernelRoot">];
}

def Hlx_Cost : Hlx_Interface<"CostOpInterface", "Takes its time in arithmetic, where other ops wait for memory"> {
  let methods = [InterfaceMethod<"Multiplications and additions", "int64_t", "countFlops">];
}

#endif
