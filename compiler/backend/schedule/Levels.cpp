#include "compiler/backend/schedule/Schedule.h"

#include <algorithm>
#include <unordered_map>

namespace hlx {
namespace {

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
  constexpr int64_t kNegligibleBytes = 1 << 20;
  int64_t growth = 0;
  for (const Task::Access &access : task.accesses)
    if (blocks[access.extent.block].isTemporary)
      growth += access.writes ? int64_t(access.extent.size) : -int64_t(access.extent.size);
  return growth > kNegligibleBytes;
}

/// The bytes that the task moves, if it reads no temporary, as the preparation of a weight does. Otherwise zero.
uint64_t bytesOfPreparation(const Task &task, const std::vector<Block> &blocks) {
  uint64_t bytes = 0;
  for (const Task::Access &access : task.accesses) {
    if (access.reads && blocks[access.extent.block].isTemporary)
      return 0;
    bytes += access.extent.size;
  }
  return growsMemory(task, blocks) ? bytes : 0;
}

/// A preparation only waits for memory. Beside a large product, it runs on the compute units that the last round of
/// tiles leaves idle. So it moves up to the nearest one.
void hidePreparations(const std::vector<Task> &tasks, const std::vector<Block> &blocks,
                      const std::vector<std::vector<size_t>> &dependencies, std::vector<size_t> &levels) {
  // A GPU does about this many operations in the time of one byte. Every level that is passed holds memory for longer.
  constexpr uint64_t kFlopsPerByte = 100, kMostLevels = 8;
  std::unordered_map<size_t, uint64_t> flops;
  for (size_t task = 0; task < tasks.size(); ++task)
    flops[levels[task]] += tasks[task].flops;
  for (size_t task = 0; task < tasks.size(); ++task) {
    uint64_t bytes = bytesOfPreparation(tasks[task], blocks);
    if (bytes == 0 || tasks[task].flops > 0)
      continue;
    size_t earliest = levels[task] - std::min<size_t>(levels[task], kMostLevels), level = levels[task];
    for (size_t earlier : dependencies[task])
      earliest = std::max(earliest, levels[earlier] + 1);
    while (level > earliest && flops[level] < kFlopsPerByte * bytes)
      --level;
    if (flops[level] >= kFlopsPerByte * bytes)
      levels[task] = level;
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
  hidePreparations(tasks, blocks, dependencies, levels);
  return levels;
}

} // namespace hlx
