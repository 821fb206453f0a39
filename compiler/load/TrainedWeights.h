// Takes checkpoints back into a model, and out again in the model's own format.
#pragma once

#include "compiler/load/LoadModel.h"

namespace hlx {

inline bool isWeight(BufferOp buffer) {
  return buffer.getRole() == Role::Parameter || buffer.getRole() == Role::Frozen;
}

/// The tensors of some safetensors files, without optimizer state.
struct TrainedWeights {
  NamedTensors weights, adapters;
};

Result<TrainedWeights> readTrainedWeights(ArrayRef<std::string> paths);

/// Refuses a tensor that the model lacks or that has another shape.
Status replaceWeights(Model &model, const NamedTensors &tensors);

/// Replaces the model's weights, of which none may then be left to be drawn at random. With `mergesAdapters`, the
/// merged matrices are also put among `trained.weights`.
Status applyWeights(Model &model, TrainedWeights &trained, bool mergesAdapters);

enum class ExportFormat { Merged, Peft };

/// Writes an ONNX file, a Hugging Face folder or, for a spec, a safetensors file.
Status exportModel(Model &model, const LoadOptions &options, ExportFormat format, const std::string &destination);

} // namespace hlx
