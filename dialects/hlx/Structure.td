#ifndef HLX_STRUCTURE
#define HLX_STRUCTURE

include "dialects/hlx/Base.td"
include "mlir/IR/SymbolInterfaces.td"

def Hlx_BufferOp : Hlx_Op<"buffer", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A named tensor that outlives an entry";
  let description = [{
    Inputs, outputs, weights and all other state are buffers. What is written to a scalar `penalty` buffer is added to
    the training loss. The host cannot name an `internal` buffer.

    - `label` is the name that users see, where it differs from the symbol.
    - `declared` is the element type that users see, such as `i64`, where it differs from the buffer's.
    - A weight with `init_mean` or `init_stddev` is drawn at load time. Any other comes with the model.
    - `no_decay` exempts a parameter from weight decay.
    - A buffer `within` a flat one is that buffer's elements from `offset` on.
    - The values of an input with `index_limit` must be below it, and no less than `index_minimum`.
    - A frozen weight with an `encoding` has the type in which it is stored, and is read through `hlx.dequantize`.
      `scales` names the buffer of its scales, if the encoding has any.
    - `source` is the encoding in which the model's file holds a weight, and `source_scales` the shape of its scales.

    ```mlir
    hlx.buffer parameter @w : tensor<4x8xf32> {init_stddev = 0.02}
    ```
  }];
  let arguments = (ins Hlx_Role:$role, SymbolNameAttr:$sym_name, TypeAttrOf<Hlx_StoredTensor>:$type,
                       OptionalAttr<StrAttr>:$label, OptionalAttr<TypeAttr>:$declared,
                       OptionalAttr<Hlx_RealAttr>:$init_mean, OptionalAttr<Hlx_RealAttr>:$init_stddev,
                       UnitAttr:$no_decay, OptionalAttr<FlatSymbolRefAttr>:$within,
                       DefaultValuedAttr<Hlx_IntAttr, "0">:$offset, OptionalAttr<Hlx_IntAttr>:$index_limit,
                       DefaultValuedAttr<Hlx_IntAttr, "0">:$index_minimum, OptionalAttr<StrAttr>:$encoding,
                       OptionalAttr<FlatSymbolRefAttr>:$scales, OptionalAttr<StrAttr>:$source,
                       OptionalAttr<DenseI64ArrayAttr>:$source_scales);
  let builders = [OpBuilder<(ins "::hlx::Role":$role, "::llvm::StringRef":$name, "::mlir::Type":$type), [{
    Properties &properties = $_state.getOrAddProperties<Properties>();
    properties.role = RoleAttr::get($_builder.getContext(), role);
    properties.sym_name = $_builder.getStringAttr(name);
    properties.type = ::mlir::TypeAttr::get(type);
  }]>];
  let extraClassDeclaration = [{
    bool isWeight() { return getRole() == Role::Parameter || getRole() == Role::Frozen; }
    ::llvm::StringRef getUserName() { return getLabel().value_or(getSymName()); }
    ::mlir::RankedTensorType getTensorType() { return ::llvm::cast<::mlir::RankedTensorType>(getType()); }
  }];
  let assemblyFormat = "$role $sym_name `:` $type attr-dict";
  let hasVerifier = 1;
}

def Hlx_EntryOp : Hlx_Op<"entry", [Symbol, IsolatedFromAbove, NoTerminator, SingleBlock, NoRegionArguments,
                                   HasParent<"::mlir::ModuleOp">]> {
  let summary = "A program that the host can run";
  let description = [{
    Every read sees its buffer as it was when the entry began, and all writes take effect at the end. An entry writes
    a buffer at most once.

    ```mlir
    hlx.entry @forward {
      %x = hlx.read @x : tensor<4xf32>
      hlx.write @y, %x : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Hlx_ReadOp : Hlx_Op<"read", [NoMemoryEffect, Hlx_NoGradient, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The value of a buffer when the entry began";
  let arguments = (ins FlatSymbolRefAttr:$buffer);
  let results = (outs Hlx_StoredTensor:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($result)";
}

def Hlx_WriteOp : Hlx_Op<"write", [HasParent<"EntryOp">, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Sets the value that a buffer has when the entry ends";
  let arguments = (ins FlatSymbolRefAttr:$buffer, Hlx_StoredTensor:$value);
  let assemblyFormat = "$buffer `,` $value attr-dict `:` type($value)";
}

def Hlx_KernelOp : Hlx_PureOp<"kernel", [IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops that run together, with only the operands and results in memory";
  let description = [{
    The root names the loop structure; the other ops of the region run as its prologue or epilogue. `config` holds
    the sizes that code generation must use.

    ```mlir
    %y = hlx.kernel map "exp" (%x) : (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%a: tensor<4xf32>):
      %e = hlx.unary exp %a : tensor<4xf32>
      hlx.yield %e : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Hlx_KernelRoot:$root, StrAttr:$title, Variadic<Hlx_StoredTensor>:$inputs,
                       OptionalAttr<AnyAttr>:$config);
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$types, "::hlx::KernelRoot":$root, "::llvm::StringRef":$title,
                                 "::mlir::ValueRange":$inputs), [{
    build($_builder, $_state, types, root, title, inputs, ::mlir::Attribute());
  }]>];
  let results = (outs Variadic<Hlx_StoredTensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$root $title ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) $region";
}

def Hlx_YieldOp : Hlx_Op<"yield", [Terminator, NoMemoryEffect, HasParent<"KernelOp">]> {
  let summary = "The results of a kernel";
  let arguments = (ins Variadic<Hlx_StoredTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif
