include "mlir/Pass/PassBase.td"

def AddWindowGenerationPass : Pass<"add-window-generation", "::mlir::ModuleOp"> {
  let summary = "Let a module marked hlx.causal generate text without a KV cache";
  let description = [{
    Adds the entries that pick a row of the logits and sample from it. The host runs `forward` again for every token.
  }];
}
