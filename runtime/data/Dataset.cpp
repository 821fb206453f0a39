#include "runtime/data/Dataset.h"

#include <bit>

namespace hlx::data {
namespace {

/// The finaliser of SplitMix64.
uint64_t mix(uint64_t bits) {
  bits += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// A keyed permutation of [0, size) that needs no table: a Feistel network over the next power of four, applied again
/// until the value is in range.
uint64_t permute(uint64_t index, uint64_t size, uint64_t key) {
  constexpr int kRounds = 8;
  const int halfBits = std::max(2, (static_cast<int>(std::bit_width(size - 1)) + 1) / 2);
  const uint64_t halfMask = (uint64_t{1} << halfBits) - 1;
  do {
    uint64_t left = index >> halfBits, right = index & halfMask;
    for (int round = 0; round < kRounds; ++round)
      left = std::exchange(right, left ^ (randomBits(key + round, right) & halfMask));
    index = left << halfBits | right;
  } while (index >= size);
  return index;
}

} // namespace

uint64_t randomBits(uint64_t key, uint64_t counter) { return mix(mix(key) ^ counter); }

Dataset::Example Dataset::shuffled(uint64_t seed, uint64_t position) const {
  return permute(position % size(), size(), randomBits(seed, position / size()));
}

int64_t batchRows(std::span<const BatchInput> inputs) {
  for (const BatchInput &input : inputs)
    if (!input.shape.empty())
      return input.shape[0];
  return 1;
}

} // namespace hlx::data
