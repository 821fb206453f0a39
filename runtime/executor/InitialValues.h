#pragma once

#include "runtime/plan/PlanFile.h"

namespace hlx {

/// The value that a tensor starts with: the plan's data, values drawn by the seed and its name, or zeros.
Result<HostTensor> initialValue(const PlanFile &plan, const plan::Tensor &tensor, uint64_t seed);

/// Fills `values` from a normal distribution. Each depends only on `key` and its index.
void drawNormal(uint64_t key, float mean, float stddev, std::span<float> values);

/// Random bits for a position in the stream of a key.
constexpr uint64_t randomBits(uint64_t key, uint64_t position) {
  // SplitMix64.
  uint64_t bits = key + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

} // namespace hlx
