#include "compiler/backend/schedule/Schedule.h"

#include <algorithm>
#include <map>

namespace hlx {
namespace {

/// Whole cache lines on every GPU.
constexpr uint64_t kAlignment = 256;

uint64_t aligned(uint64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

} // namespace

std::vector<Lifetime> findLifetimes(const std::vector<Task> &tasks, const std::vector<size_t> &levels,
                                    const std::vector<Block> &blocks) {
  std::map<size_t, Lifetime> byBlock;
  for (size_t task = 0; task < tasks.size(); ++task)
    for (const Task::Access &access : tasks[task].accesses)
      if (size_t block = access.extent.block; blocks[block].isTemporary) {
        Lifetime &life = byBlock.try_emplace(block, Lifetime{block, levels[task], levels[task]}).first->second;
        life = {block, std::min(life.first, levels[task]), std::max(life.last, levels[task])};
      }
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(byBlock.size());
  for (const auto &[block, life] : byBlock)
    lifetimes.push_back(life);
  return lifetimes;
}

void placeTemporaries(const std::vector<Task> &tasks, const std::vector<size_t> &levels, std::vector<Block> &blocks,
                      std::vector<uint64_t> &arenas, size_t firstArena, ArenaLimits limits) {
  std::vector<Lifetime> lifetimes = findLifetimes(tasks, levels, blocks);
  // Largest first, so that small blocks fill the gaps; among equals the longest lived, so that they stack up.
  std::ranges::stable_sort(lifetimes, std::greater(), [&](const Lifetime &life) {
    return std::pair(blocks[life.block].size, life.last - life.first);
  });

  uint64_t guard = aligned(limits.guardBytes);
  std::vector<std::multimap<uint64_t, Lifetime>> placed;
  for (const Lifetime &life : lifetimes) {
    Block &block = blocks[life.block];
    uint64_t size = aligned(block.size) + guard;
    for (size_t index = 0;; ++index) {
      placed.resize(std::max(placed.size(), index + 1));
      uint64_t offset = guard;
      for (const auto &[start, other] : placed[index]) {
        if (start >= offset + size)
          break;
        if (other.first <= life.last && life.first <= other.last)
          offset = std::max(offset, start + aligned(blocks[other.block].size) + guard);
      }
      arenas.resize(std::max(arenas.size(), firstArena + index + 1));
      uint64_t &arenaSize = arenas[firstArena + index];
      if (offset + size > std::max(limits.maxBytes, arenaSize) && offset > guard)
        continue;
      block.arena = uint32_t(firstArena + index);
      block.offset = offset;
      arenaSize = std::max(arenaSize, offset + size);
      placed[index].emplace(offset, life);
      break;
    }
  }
}

void placeInOrder(const std::vector<size_t> &order, std::vector<Block> &blocks, std::vector<uint64_t> &arenas,
                  ArenaLimits limits) {
  uint64_t guard = aligned(limits.guardBytes);
  for (size_t index : order) {
    Block &block = blocks[index];
    uint64_t size = aligned(std::max<uint64_t>(block.size, 1)) + guard;
    if (index == order.front() || arenas.back() + size > limits.maxBytes)
      arenas.push_back(guard);
    block.arena = uint32_t(arenas.size() - 1);
    block.offset = arenas.back();
    arenas.back() += size;
  }
}

} // namespace hlx
