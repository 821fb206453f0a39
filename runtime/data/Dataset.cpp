#include "runtime/data/Dataset.h"

#include "runtime/support/RandomBits.h"

#include <bit>

namespace hlx::data {

// It needs no table: a Feistel network over the next power of four, applied again
// until the value is in range.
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
