include "mlir/Pass/PassBase.td"

def SimplifyPass : Pass<"simplify", "::mlir::ModuleOp"> {
  let summary = "Fold, canonicalise and remove dead or repeated ops";
}

def SinkReshapesPass : Pass<"sink-reshapes", "::mlir::ModuleOp"> {
  let summary = "Simplify, and move reshapes past elementwise ops and norms";
  let description = [{
    `f(reshape(x)) -> reshape(f(x))`, so that a model that reshapes around every product computes on matrices
    throughout. The transposes around convolutions sink likewise, until they cancel. It hides the shapes that exporters
    wrote, so it comes after `recognise`.
  }];
}

def RecognisePass : Pass<"recognise", "::mlir::ModuleOp"> {
  let summary = "Find norms, activations, softmax and attention in their decompositions";
}

def MarkCausalPass : Pass<"mark-causal", "::mlir::ModuleOp"> {
  let summary = "Give the module the attribute hlx.causal if its logits depend on no later token";
}

def ReportCausalPass : Pass<"report-causal", "::mlir::ModuleOp"> {
  let summary = "Remark on whether the logits depend on no later token";
}

def GroupExpertsPass : Pass<"group-experts", "::mlir::ModuleOp"> {
  let summary = "Turn products with a matrix for each row into grouped products";
  let description = [{
    It hides which token a row belongs to, so it comes after `mark-causal`.
  }];
}

def ChunkRecurrencesPass : Pass<"chunk-recurrences", "::mlir::ModuleOp"> {
  let summary = "Turn each delta rule into matrix products on chunks of 64 tokens";
  let description = [{
    It comes before `add-training`, which derives the backward pass from those products.
  }];
}

def JoinProductsPass : Pass<"join-products", "::mlir::ModuleOp"> {
  let summary = "Join products of one input with several trained weights";
  let description = [{
    `x A, x B -> slices of x [A | B]`, for adapters' first factors and for an attention's query, key and value. It
    finds the products' biases and factors in matrix form, so it comes after `sink-reshapes`.
  }];
}

def LowerConvolutionsPass : Pass<"lower-convolutions", "::mlir::ModuleOp"> {
  let summary = "Turn each convolution into a product with a view of its windows";
  let description = [{
    It comes after `add-training`, which needs the convolutions, and before `sink-reshapes`, which lets a product
    share its padded input with the filters' gradient.
  }];
}

def LimitIndicesPass : Pass<"limit-indices", "::mlir::ModuleOp"> {
  let summary = "Record the range that each index input must stay in, for the executor to check";
}

def DecomposePass : Pass<"decompose", "::mlir::ModuleOp"> {
  let summary = "Rewrite every composite into primitives";
}
