#ifndef HLX_ENUMS
#define HLX_ENUMS

include "mlir/IR/EnumAttr.td"

class Hlx_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::hlx";
}

def Hlx_Role : Hlx_Enum<"Role", "what a buffer is for", [
  ["Input", "input"], ["Output", "output"], ["Parameter", "parameter"], ["Frozen", "frozen"],
  ["Gradient", "gradient"], ["Optimizer", "optimizer"], ["State", "state"], ["Penalty", "penalty"],
  ["Internal", "internal"]]>;

def Hlx_Predicate : Hlx_Enum<"Predicate", "comparison", [
  ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"], ["Le", "le"], ["Gt", "gt"], ["Ge", "ge"]]>;

def Hlx_ReduceKind : Hlx_Enum<"ReduceKind", "reduction", [
  ["Sum", "sum"], ["Prod", "prod"], ["Min", "min"], ["Max", "max"], ["LogSumExp", "logsumexp"]]>;

def Hlx_ScatterKind : Hlx_Enum<"ScatterKind", "how an update meets its row", [
  ["Add", "add"], ["Mul", "mul"], ["Min", "min"], ["Max", "max"], ["Replace", "replace"]]>;

def Hlx_NormKind : Hlx_Enum<"NormKind", "normalization", [["Layer", "layer"], ["Rms", "rms"]]>;

def Hlx_GroupAxis : Hlx_Enum<"GroupAxis", "the axis of a product that is cut into groups", [
  ["Rows", "rows"], ["Depth", "depth"]]>;

def Hlx_KernelRoot : Hlx_Enum<"KernelRoot", "the loop structure of a kernel", [
  ["Map", "map"], ["Row", "row"], ["Column", "column"], ["Matmul", "matmul"], ["Attention", "attention"],
  ["Scatter", "scatter"], ["Insert", "insert"], ["TopK", "topk"], ["QuantizeColumns", "quantize_columns"],
  ["Fragments", "fragments"]]>;

#endif
