#pragma once

#include "runtime/plan/PlanFile.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {

/// The scales of a weight get its name with this suffix.
inline constexpr std::string_view kScaleSuffix = ".$scale";

/// How a plan stores a weight. Both are null for plain values.
struct WeightStorage {
  const WeightEncoding *encoding = nullptr;
  const plan::Tensor *scales = nullptr;
};

WeightStorage storageOf(const PlanFile &plan, const plan::Tensor &weight);

} // namespace hlx
