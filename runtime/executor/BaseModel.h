// A checkpoint leaves out the frozen weights that its plan holds, and records their checksums. Those name the base
// model that its adapters, or its other trained weights, belong to.
#pragma once

#include "runtime/plan/PlanFile.h"
#include "runtime/tensor/Safetensors.h"
#include "runtime/tensor/WeightChecksums.h"

#include <unordered_map>

namespace hlx {

/// The frozen weights that a session runs with: the plan's, but for those that were set.
struct BaseModel {
  const PlanFile &plan;
  const std::unordered_map<const plan::Tensor *, HostTensor> &replaced;
  /// For the weights that the plan draws.
  uint64_t seed;

  /// Whether the weight has the values that the plan stores. It does not read them, as the file may have changed.
  bool isAsStored(const plan::Tensor &weight) const;

  /// Fails if a weight that `file` has a checksum for, but no values, has other values here.
  Status check(const SafetensorsFile &file) const;
};

/// Names, in a file's metadata, a weight that is left to the plan: by its checksum, and its encoding if it has one.
void recordStoredWeight(const plan::Tensor &weight, std::map<std::string, std::string> &metadata);

} // namespace hlx
