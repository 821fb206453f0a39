// Ordering and memory planning. They know only which dispatch touches which bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace hlx {

/// A range of a block of memory whose place is not yet known.
struct Extent {
  size_t block = 0;
  uint64_t offset = 0, size = 0;
  /// A part of a concatenation has only the first `rowBytes` of each `pitch` in that range. Otherwise both are zero.
  uint64_t rowBytes = 0, pitch = 0;

  bool overlaps(const Extent &other) const {
    auto meets = [&](uint64_t own, uint64_t others) {
      return offset < other.offset + others && other.offset < offset + own;
    };
    bool areParts = pitch > 0 && other.pitch > 0;
    return block == other.block && (areParts ? meets(rowBytes, other.rowBytes) : meets(size, other.size));
  }
};

struct Task {
  struct Access {
    Extent extent;
    bool reads, writes;
  };
  std::vector<Access> accesses;
  /// Earlier tasks that it waits for although it reads nothing of theirs.
  std::vector<size_t> after;
  uint64_t flops = 0;
  /// Its lightest workgroups come last, as attention's do, and leave no compute unit idle for long.
  bool endsEvenly = false;
};

struct Block {
  uint64_t size = 0;
  /// Whether it is dead between runs of an entry.
  bool isTemporary = true;
  uint32_t arena = 0;
  uint64_t offset = 0;
};

/// A level for each task, such that running level after level does what running the tasks in order does. Tasks of one
/// level need no barrier between them. Each runs as early as it can, unless that would only hold memory for longer.
/// The copy of a weight runs beside the last large product before its use, and what nothing waits for yet beside the
/// next one, if there is room for them.
std::vector<size_t> assignLevels(const std::vector<Task> &tasks, const std::vector<Block> &blocks);

/// The first and the last level on which a temporary block is used.
struct Lifetime {
  size_t block, first, last;
};

std::vector<Lifetime> findLifetimes(const std::vector<Task> &tasks, const std::vector<size_t> &levels,
                                    const std::vector<Block> &blocks);

struct ArenaLimits {
  uint64_t maxBytes, guardBytes;
};

/// Places the temporary blocks of these tasks so that no two that are alive on one level overlap. They go into the
/// arenas from `firstArena` on, which grow or are added as needed.
void placeTemporaries(const std::vector<Task> &tasks, const std::vector<size_t> &levels, std::vector<Block> &blocks,
                      std::vector<uint64_t> &arenas, size_t firstArena, ArenaLimits limits);

/// Places blocks one after the other in new arenas.
void placeInOrder(const std::vector<size_t> &order, std::vector<Block> &blocks, std::vector<uint64_t> &arenas,
                  ArenaLimits limits);

} // namespace hlx
