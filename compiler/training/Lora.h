// Low-rank adaptation: x W => x W + (x A' * alpha / rank) B', where only A and B train.
// It expects a simplified module. StepProtocol.h names the tensors.
#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

struct LoraOptions {
  int64_t rank = 0;
  /// The rank by default, which makes the scale one.
  std::optional<double> alpha;
  /// Globs of the weights to adapt. By default, and for `all-linear`, every projection but the output head.
  std::vector<std::string> targets;
  /// Globs of weights that train whole, beside the adapters. A classifier's head does so anyway.
  std::vector<std::string> trainedWhole;
  /// Above zero, the adapters' inputs get dropout at the run-time rate, for which this is the default.
  double dropout = 0;
  /// The default of that rate without adapters. The model's own dropout keeps its proportion to the adapters'.
  double modelDropout = 0;
};

/// Adds adapters to the chosen projections, in every entry, and freezes the parameters that do not train whole. A
/// projection is a trainable matrix that is used only as the right operand of products.
LogicalResult addLora(ModuleOp module, const LoraOptions &options);

/// The projections that write one of the model's outputs.
SmallVector<BufferOp> findHeads(ModuleOp module);

} // namespace hlx
