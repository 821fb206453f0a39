// Takes checkpoints back into a model.
#pragma once

#include "compiler/ir/Model.h"

namespace hlx {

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

} // namespace hlx
