// Takes checkpoints back into a model.
#pragma once

#include "compiler/weights/Adapters.h"
#include "compiler/weights/BaseCheck.h"

namespace hlx {

/// The tensors of some safetensors files, without optimizer state.
struct TrainedWeights {
  /// A later file wins. `path` is for messages.
  Status add(SafetensorsFile file, const std::string &path);

  NamedTensors weights, adapters;
  /// One for each file with adapters.
  std::vector<BaseRecord> bases;
};

/// Refuses a tensor that the model lacks or that has another shape.
Status replaceWeights(Model &model, const NamedTensors &tensors);

/// Replaces the model's weights, of which none may then be left to be drawn at random, and checks that the adapters
/// belong to them. With `mergesAdapters`, the merged matrices are also put among `trained.weights`.
Status applyWeights(Model &model, TrainedWeights &trained, bool mergesAdapters);

/// Applies the weights, and gives all of the model's, by the names that files have for them. Adapters are merged into
/// a matrix when it is fetched.
Result<LazyWeights> finalWeights(Model &model, TrainedWeights &trained);

} // namespace hlx
