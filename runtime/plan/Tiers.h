// Frozen weights that do not fit on the device stay in host memory, where kernels read them across the bus.
#pragma once

#include "runtime/plan/Footprint.h"

namespace hlx {

struct Tiers {
  /// The allocations, each in the order of arenas and offsets.
  std::vector<ArenaRange> deviceBlocks, hostBlocks;
  /// As in the footprint.
  std::vector<ArenaRange> passing;
  /// An upper bound on what one run of each entry reads from the host: a lookup reads only some rows of its table.
  uint64_t busBytes = 0;

  uint64_t deviceBytes() const { return totalBytes(deviceBlocks) + largestBytes(passing); }

  /// Moves frozen weights to the host, the least read first, until the rest takes at most `deviceBytes` or none is
  /// left.
  static Tiers of(const plan::Plan &plan, const Footprint &footprint, std::span<const plan::Entry *const> entries,
                  uint64_t deviceBytes, uint64_t largestBlock);
};

} // namespace hlx
