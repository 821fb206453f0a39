// Stored LoRA adapters, and the projections that they belong to. StepProtocol.h names the tensors.
#pragma once

#include "compiler/weights/LazyWeights.h"
#include "dialects/hlx/Ops.h"

namespace hlx {

/// A trainable matrix that is used only as the right operand of products.
struct Projection {
  BufferOp weight;
  SmallVector<MatmulOp> products;
  /// Whether the weight is `[outputs, inputs]`, as in PyTorch's Linear.
  bool isTransposed = false;

  int64_t inputs() { return weight.getTensorType().getDimSize(isTransposed ? 1 : 0); }
  int64_t outputs() { return weight.getTensorType().getDimSize(isTransposed ? 0 : 1); }
};

/// Expects a simplified module.
SmallVector<Projection> findProjections(ModuleOp module);

/// Whether the name is that of an adapter or of their alpha.
bool isLoraTensor(StringRef name);
/// Alpha over the rank.
Result<double> loraScale(const NamedTensors &adapters);

/// The adapted ones among a module's weights. Fetching one adds its adapters in, so only one need be in memory.
Result<LazyWeights> adaptedWeights(ModuleOp module, const NamedTensors &weights, const NamedTensors &adapters);
/// All of those at once.
Result<NamedTensors> mergeLora(ModuleOp module, const NamedTensors &weights, const NamedTensors &adapters);

} // namespace hlx
