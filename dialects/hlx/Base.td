#ifndef HLX_BASE
#define HLX_BASE

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "dialects/hlx/Enums.td"
include "dialects/hlx/Functions.td"
include "dialects/hlx/Interfaces.td"

def HlxDialect : Dialect {
  let name = "hlx";
  let cppNamespace = "::hlx";
  let summary = "Straight-line tensor programs with static shapes";
  let description = [{
    A module holds named buffers and the entry points that read and write them. Shapes are static, and broadcasts
    and casts are explicit. Front ends use `f32`, `i32` and `i1`; smaller floats appear in encoded weights and
    caches, and once a target is chosen.
  }];
}

def Hlx_Tensor : StaticShapeTensorOf<[F32, F16, BF16, F8E4M3FN, I32, I1]>;
// What memory can hold. Bytes are the blocks of a quantised weight or the operands of an 8-bit product, and no
// elementwise op reads them.
def Hlx_StoredTensor : StaticShapeTensorOf<[F32, F16, BF16, F8E4M3FN, I32, I1, I8]>;
def Hlx_FloatTensor : StaticShapeTensorOf<[F32, F16, BF16, F8E4M3FN]>;
def Hlx_IntTensor : StaticShapeTensorOf<[I32]>;
def Hlx_BoolTensor : StaticShapeTensorOf<[I1]>;

// An attribute that is read as a signed number.
def Hlx_IntAttr : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}
def Hlx_RealAttr : FloatAttrBase<F64, "64-bit float"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}

class Hlx_Op<string mnemonic, list<Trait> traits = []> : Op<HlxDialect, mnemonic, traits>;

class Hlx_PureOp<string mnemonic, list<Trait> traits = []> : Hlx_Op<mnemonic, traits # [NoMemoryEffect]> {
  let hasVerifier = 1;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

// An op that is the root of a kernel with this loop structure.
class Hlx_RootOp<string mnemonic, string root, list<Trait> traits = []> : Hlx_PureOp<mnemonic, traits # [Hlx_Root]> {
  string rootDeclaration = "::hlx::KernelRoot getKernelRoot() { return ::hlx::KernelRoot::" # root # "; }\n";
  let extraClassDeclaration = rootDeclaration;
}

// The answers of an op that implements Hlx_Indexing: `indices` name places along axis 1 of `indexed`.
class Hlx_IndexingMethods<string indices, string indexed> {
  string text = "::mlir::OpOperand &getIndexOperand() { return get" # indices # "Mutable(); }\n" #
                "int64_t getIndexLimit() { return get" # indexed # "().getType().getDimSize(1); }\n";
}

#endif
