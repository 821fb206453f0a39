#pragma once

#include <cstdint>

namespace hlx {

/// Random bits for a position in the stream of a key. Drawn weights and the order of the data come from these, so
/// stored plans and checkpoints rely on every bit.
constexpr uint64_t randomBits(uint64_t key, uint64_t position) {
  // SplitMix64.
  uint64_t bits = key + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

} // namespace hlx
