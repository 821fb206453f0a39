#pragma once

#include "runtime/plan/PlanFile.h"

namespace hlx {

/// The value that a tensor starts with: the plan's data, values drawn by the seed and its name, or zeros.
Result<HostTensor> initialValue(const PlanFile &plan, const plan::Tensor &tensor, uint64_t seed);

/// Fills `values` from a normal distribution. Each depends only on `key` and its index.
void drawNormal(uint64_t key, float mean, float stddev, std::span<float> values);

} // namespace hlx
