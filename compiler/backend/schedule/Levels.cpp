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
  return levels;
}

} // namespace hlx
