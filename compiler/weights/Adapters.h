// Stored LoRA adapters, and the projections that they belong to. StepProtocol.h names the tensors.
#pragma once

#include "dialects/hlx/Ops.h"
#include "runtime/tensor/HostTensor.h"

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
/// The adapted ones among a module's weights, with the adapters added in.
Result<NamedTensors> mergeLora(ModuleOp module, const NamedTensors &weights, const NamedTensors &adapters);

} // namespace hlx
