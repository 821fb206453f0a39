#include "compiler/backend/schedule/Schedule.h"

#include <algorithm>
#include <unordered_map>

namespace hlx {
namespace {

constexpr int64_t kNegligibleBytes = 1 << 20;

/// For each task, the earlier ones that must finish first.
std::vector<std::vector<size_t>> findDependencies(const std::vector<Task> &tasks) {
  struct Use {
    size_t task;
    Extent extent;
  };
  std::unordered_map<size_t, std::vector<Use>> reads, writes;
  std::vector<std::vector<size_t>> dependencies;
  for (size_t task = 0; task < tasks.size(); ++task) {
    std::vector<size_t> &own = dependencies.emplace_back(tasks[task].after);
    auto waitFor = [&](const std::vector<Use> &uses, const Extent &extent) {
      for (const Use &use : uses)
        if (use.task != task && use.extent.overlaps(extent))
          own.push_back(use.task);
    };
    for (const Task::Access &access : tasks[task].accesses) {
      waitFor(writes[access.extent.block], access.extent);
      if (access.writes)
        waitFor(reads[access.extent.block], access.extent);
      (access.writes ? writes : reads)[access.extent.block].push_back({task, access.extent});
    }
  }
  return dependencies;
}

/// Whether the task makes much more temporary memory than it could free, as a mask or a cast of a weight does.
bool growsMemory(const Task &task, const std::vector<Block> &blocks) {
  int64_t growth = 0;
  for (const Task::Access &access : task.accesses)
    if (blocks[access.extent.block].isTemporary)
      growth += access.writes ? int64_t(access.extent.size) : -int64_t(access.extent.size);
  return growth > kNegligibleBytes;
}

/// Whether the task makes a large temporary from buffers alone, as the decoding of a weight does.
bool copiesWeight(const Task &task, const std::vector<Block> &blocks) {
  auto readsTemporary = [&](const Task::Access &access) {
    return access.reads && blocks[access.extent.block].isTemporary;
  };
  return task.flops == 0 && std::ranges::none_of(task.accesses, readsTemporary) && growsMemory(task, blocks);
}

/// Beside a large product, a task that only waits for memory runs on the compute units that the last round of tiles
/// leaves idle. It may move this far to find one, unless that raises the peak of memory.
constexpr size_t kMostLevelsMoved = 8;

/// The arithmetic and the temporary memory of each level.
struct LevelLoads {
  std::vector<uint64_t> flops, liveBytes;
  uint64_t peakBytes = 0;

  LevelLoads(const std::vector<Task> &tasks, const std::vector<Block> &blocks, const std::vector<size_t> &levels)
      : flops(tasks.size()), liveBytes(tasks.size()) {
    for (size_t task = 0; task < tasks.size(); ++task)
      flops[levels[task]] += tasks[task].flops;
    for (const Lifetime &life : findLifetimes(tasks, levels, blocks))
      for (size_t level = life.first; level <= life.last; ++level)
        peakBytes = std::max(peakBytes, liveBytes[level] += blocks[life.block].size);
  }

  bool hasRoom(size_t level, uint64_t bytes) const { return liveBytes[level] + bytes <= peakBytes; }
};

/// Moves each copy of a weight up to the nearest large product.
void hideCopiesOfWeights(const std::vector<Task> &tasks, const std::vector<Block> &blocks,
                         const std::vector<std::vector<size_t>> &dependencies, std::vector<size_t> &levels) {
  // A GPU does about this many operations in the time of one byte.
  constexpr uint64_t kFlopsPerByte = 100;
  LevelLoads loads(tasks, blocks, levels);
  for (size_t task = 0; task < tasks.size(); ++task) {
    if (!copiesWeight(tasks[task], blocks))
      continue;
    uint64_t moved = 0, written = 0;
    for (const Task::Access &access : tasks[task].accesses) {
      moved += access.extent.size;
      written += access.writes ? blocks[access.extent.block].size : 0;
    }
    size_t level = levels[task], earliest = level - std::min<size_t>(level, kMostLevelsMoved);
    for (size_t earlier : dependencies[task])
      earliest = std::max(earliest, levels[earlier] + 1);
    auto hides = [&] { return loads.flops[level] >= kFlopsPerByte * moved; };
    while (!hides() && level > earliest && loads.hasRoom(level - 1, written))
      --level;
    while (hides() && levels[task] > level)
      loads.liveBytes[--levels[task]] += written;
  }
}

/// The last level on which each task can run if no product moves, and no level is added.
std::vector<size_t> findLatestLevels(const std::vector<Task> &tasks,
                                     const std::vector<std::vector<size_t>> &dependencies,
                                     const std::vector<size_t> &levels) {
  std::vector<size_t> latest(tasks.size(), levels.empty() ? 0 : std::ranges::max(levels));
  for (size_t task = tasks.size(); task-- > 0;) {
    if (tasks[task].flops > 0)
      latest[task] = levels[task];
    for (size_t earlier : dependencies[task])
      latest[earlier] = std::min(latest[earlier], latest[task] - 1);
  }
  return latest;
}

/// Moves down to a large product what nothing waits for yet, such as the sum of the parts of a weight's gradient.
void hideLooseEnds(const std::vector<Task> &tasks, const std::vector<Block> &blocks,
                   const std::vector<std::vector<size_t>> &dependencies, std::vector<size_t> &levels) {
  // Only a small part of a product's time leaves compute units idle.
  constexpr uint64_t kFlopsPerHiddenByte = 700;
  LevelLoads loads(tasks, blocks, levels);
  for (size_t task = 0; task < tasks.size(); ++task)
    loads.flops[levels[task]] -= tasks[task].endsEvenly ? tasks[task].flops : 0;
  std::vector<size_t> latest = findLatestLevels(tasks, dependencies, levels);
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (size_t earlier : dependencies[task])
      levels[task] = std::max(levels[task], levels[earlier] + 1);
    uint64_t moved = 0, held = 0;
    for (const Task::Access &access : tasks[task].accesses) {
      moved += access.extent.size;
      held += access.reads && blocks[access.extent.block].isTemporary ? blocks[access.extent.block].size : 0;
    }
    if (tasks[task].flops > 0 || held < kNegligibleBytes)
      continue;
    size_t level = levels[task], last = std::min(latest[task], level + kMostLevelsMoved);
    auto hides = [&] { return loads.flops[level] >= kFlopsPerHiddenByte * moved; };
    while (!hides() && level < last && loads.hasRoom(level + 1, held))
      ++level;
    if (!hides())
      continue;
    loads.flops[level] -= kFlopsPerHiddenByte * moved;
    while (levels[task] < level)
      loads.liveBytes[++levels[task]] += held;
  }
}

} // namespace

std::vector<size_t> assignLevels(const std::vector<Task> &tasks, const std::vector<Block> &blocks) {
  std::vector<std::vector<size_t>> dependencies = findDependencies(tasks);
  std::vector<size_t> levels(tasks.size(), 0);
  for (size_t task = 0; task < tasks.size(); ++task)
    for (size_t earlier : dependencies[task])
      levels[task] = std::max(levels[task], levels[earlier] + 1);

  constexpr size_t kUnneeded = SIZE_MAX;
  std::vector<size_t> neededBy(tasks.size(), kUnneeded);
  for (size_t task = tasks.size(); task-- > 0;) {
    if (neededBy[task] != kUnneeded && growsMemory(tasks[task], blocks))
      levels[task] = neededBy[task] - 1;
    for (size_t earlier : dependencies[task])
      neededBy[earlier] = std::min(neededBy[earlier], levels[task]);
  }
  hideCopiesOfWeights(tasks, blocks, dependencies, levels);
  hideLooseEnds(tasks, blocks, dependencies, levels);
  return levels;
}

} // namespace hlx
