include "mlir/Pass/PassBase.td"

def AddLoraPass : Pass<"add-lora", "::mlir::ModuleOp"> {
  let summary = "Add low-rank adapters, and freeze the other parameters";
  let description = [{
    `x W -> x W + (x A' * alpha / rank) B'`, in every entry.
  }];
  let options = [
    Option<"rank", "rank", "int64_t", "0", "The adapters' rank">,
    Option<"alpha", "alpha", "double", "0", "The adapters are scaled by alpha / rank. Zero stands for the rank">,
    ListOption<"targets", "targets", "std::string", "Globs of the weights to adapt; by default all but the head">,
    ListOption<"trainedWhole", "train", "std::string", "Globs of weights that train whole, beside the adapters">,
    Option<"dropout", "dropout", "double", "0", "The default rate of dropout on the adapters' inputs">,
    Option<"modelDropout", "model-dropout", "double", "0", "The model's own rate at that default">,
  ];
}

def AddReferencePass : Pass<"add-reference", "::mlir::ModuleOp"> {
  let summary = "Add the entry `reference`: the model as it is before training";
  let description = [{
    It is `forward` without adapters and dropout. Any other parameter is replaced by a frozen copy.
  }];
}

def AddTrainingPass : Pass<"add-training", "::mlir::ModuleOp"> {
  let summary = "Add the loss, its gradients and the optimizer";
  let options = [
    Option<"loss", "loss", "::hlx::LossChoice", "::hlx::LossChoice::Auto", "What to minimise", "::hlx::lossChoices()">,
    Option<"adamw8", "adamw8", "bool", "false", "Also add AdamW with moments in 8 bits">,
    Option<"muon", "muon", "bool", "false", "Also add Muon">,
  ];
}

def ChunkLossPass : Pass<"chunk-loss", "::mlir::ModuleOp"> {
  let summary = "Run the output head and cross-entropy on a few rows at a time";
  let description = [{
    Each chunk makes its logits, its losses and its gradients before the next begins, so the whole logits never exist.
    Rows whose label is ignored are left out of the head's products.
  }];
  let options = [Option<"rows", "rows", "int64_t", "-1", "The rows of a chunk. Zero: no chunks. Negative: choose">];
}

def RepeatActivationsPass : Pass<"repeat-activations", "::mlir::ModuleOp"> {
  let summary = "Compute the result of an activation again beside its slope";
  let options = [Option<"fewestElements", "fewest-elements", "int64_t", "0", "If they are fewer together, keep them">];
}

def RecomputePass : Pass<"recompute", "::mlir::ModuleOp"> {
  let summary = "Compute activations again in the backward pass";
}
