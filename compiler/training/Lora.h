// Low-rank adaptation: x W => x W + (x A' * alpha / rank) B', where only A and B train.
// It expects a simplified module. StepProtocol.h names the tensors.
#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

struct LoraOptions {
  int64_t rank = 0;
  /// The rank by default, which makes the scale one.
  std::optional<double> alpha;
  /// Globs of the weights to adapt. By default, every projection but the output head.
  std::vector<std::string> targets;
};

/// Adds adapters to the chosen projections, in every entry, and freezes all other parameters. A projection is a
/// trainable matrix that is used only as the right operand of products.
LogicalResult addLora(ModuleOp module, const LoraOptions &options);

} // namespace hlx
