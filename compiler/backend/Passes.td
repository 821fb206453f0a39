include "mlir/Pass/PassBase.td"

// Each pass asks the same cost model, so each takes the same options.
class BackendPass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let options = [
    Option<"target", "target", "::hlx::Target", "::hlx::Target::Portable", "The kind of device",
           "::hlx::targetValues()">,
    Option<"profile", "profile", "std::string", "", "The generation of GPUs whose figures the cost model uses">,
    Option<"fuse", "fuse", "::hlx::FuseMode", "::hlx::FuseMode::Auto", "Which fusions to take",
           "::hlx::fuseModeValues()">,
    Option<"explain", "explain", "bool", "false", "Remark on each fusion that is declined">,
    ListOption<"tuning", "tune", "std::string", "KEY=VALUE overrides of the cost model's choices">,
  ];
}

def LowerEncodingsPass : BackendPass<"lower-encodings"> {
  let summary = "Prepare each hlx.dequantize for the kernels that read it";
  let description = [{
    A float type that the target loads becomes a cast: `matmul(x, dequantize(w, scales)) -> matmul(x, cast(w)) * scales`,
    where the scales are constant along the sum. Kernels decode any other encoding, and each user gets its own op.
  }];
}

def LegalizePass : BackendPass<"legalize"> {
  let summary = "Rewrite ops that have no fast kernel";
}

def CheckSizesPass : Pass<"check-sizes", "::mlir::ModuleOp"> {
  let summary = "Refuse a tensor that is too large for a kernel to index";
}

def AssignPrecisionPass : BackendPass<"assign-precision"> {
  let summary = "Store matrix operands and the activations between them in the target's 16-bit type";
}

def JoinInputGradientsPass : BackendPass<"join-input-gradients"> {
  let summary = "Make one product of those with frozen weights that are added up";
  let description = [{
    `a x v + b x w -> concat(a, b) x joined`, where the buffers of `v` and `w` now lie within that of `joined`.
  }];
}

def QuantizeProductsPass : Pass<"quantize-products", "::mlir::ModuleOp"> {
  let summary = "Multiply activations and weights as 8-bit integers";
  let description = [{
    `matmul(x, w) -> fused_matmul(quantize_rows(x), quantize_rows(w')')`. The gradient through an output head,
    experts, adapters and the short products of generation keep the target's floats.
  }];
}

def PrepareWeightsPass : Pass<"prepare-weights", "::mlir::ModuleOp"> {
  let summary = "Round a frozen weight to 8 bits once, where the copies can take its place in memory";
  let description = [{
    `quantize_rows(read @w) -> read @w.integers, read @w.scales`, which a new entry `prepare.w` writes. Of a smaller
    weight, that entry finds only the scales of the columns.
  }];
}

def SplitPass : BackendPass<"split"> {
  let summary = "Cut long sums with small results into two stages, and large encoded weights into parts";
}

def FoldProductsPass : BackendPass<"fold-products"> {
  let summary = "Make a product with a short sum part of the product that it is added to";
}

def JoinProjectionsPass : BackendPass<"join-projections"> {
  let summary = "Make one product of those that share their left operand";
  let description = [{
    `x v, x w -> slices of x [v | w]`. If the two meet in a gate, their columns are interleaved, and `hlx.unzip` takes
    the place of the slices. The gate is then the product's epilogue.
  }];
}

def ArrangeFragmentsPass : BackendPass<"arrange-fragments"> {
  let summary = "Store an operand in the order of the matrix units' registers, where that pays";
  let description = [{
    `matmul(x, w) -> matmul(x, to_fragments(w))`, or the same for `x`. The product then loads it without passing it
    through shared memory.
  }];
}

def FusePass : BackendPass<"fuse"> {
  let summary = "Group ops into kernels";
}

def InsertCopiesPass : Pass<"insert-copies", "::mlir::ModuleOp"> {
  let summary = "Copy each written value that no kernel can compute in its buffer's place";
}

def ConfigureKernelsPass : BackendPass<"configure-kernels"> {
  let summary = "Write each kernel's engine, tile, threads and stages into its `config`";
  let description = [{
    The choices follow the device profile and `tune`. A kernel that has a `config` keeps it. Products and attention
    also get `hlx.variants` for the other profiles. Code generation then
    decides nothing, and refuses a configuration that its skeleton cannot run.
  }];
  let dependentDialects = ["::hlx::ConfigDialect"];
}
