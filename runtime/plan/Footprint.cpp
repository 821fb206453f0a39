#include "runtime/plan/Footprint.h"

#include "runtime/plan/StepProtocol.h"

namespace hlx {

std::vector<ArenaRange> mergeRanges(std::vector<ArenaRange> ranges, std::optional<uint64_t> largestGap,
                                    uint64_t largestSize) {
  auto joinWhere = [&](auto shouldJoin) {
    std::vector<ArenaRange> merged;
    for (ArenaRange range : ranges) {
      if (!merged.empty() && merged.back().arena == range.arena && shouldJoin(merged.back(), range))
        merged.back().end = std::max(merged.back().end, range.end);
      else
        merged.push_back(range);
    }
    ranges = std::move(merged);
  };
  std::erase_if(ranges, [](ArenaRange range) { return range.size() == 0; });
  std::ranges::sort(ranges);
  joinWhere([](ArenaRange last, ArenaRange next) { return next.begin < last.end; });
  joinWhere([&](ArenaRange last, ArenaRange next) {
    return largestGap && next.begin - last.end <= *largestGap && next.end - last.begin <= largestSize;
  });
  return ranges;
}

const ArenaRange *findOverlap(std::span<const ArenaRange> merged, ArenaRange range) {
  auto first = std::ranges::partition_point(merged, [&](ArenaRange other) {
    return std::pair(other.arena, other.end) <= std::pair(range.arena, range.begin);
  });
  return range.size() && first != merged.end() && first->arena == range.arena && first->begin < range.end ? &*first
                                                                                                          : nullptr;
}

uint64_t totalBytes(std::span<const ArenaRange> ranges) {
  uint64_t total = 0;
  for (ArenaRange range : ranges)
    total += range.size();
  return total;
}

uint64_t largestBytes(std::span<const ArenaRange> ranges) {
  return ranges.empty() ? 0 : std::ranges::max(ranges, {}, &ArenaRange::size).size();
}

std::vector<ArenaRange> boundRanges(std::span<const plan::Entry *const> entries) {
  std::vector<ArenaRange> ranges;
  for (const plan::Entry *entry : entries)
    for (const plan::Dispatch *dispatch : *entry->dispatches())
      for (const plan::Binding *binding : *dispatch->bindings())
        ranges.push_back(ArenaRange::of(*binding));
  return ranges;
}

std::vector<ArenaRange> preparedRanges(const plan::Entry &preparation) {
  std::vector<ArenaRange> read, written;
  for (const plan::Dispatch *dispatch : *preparation.dispatches())
    for (const plan::Binding *binding : *dispatch->bindings())
      (binding->access() == plan::Access::Write ? written : read).push_back(ArenaRange::of(*binding));
  read = mergeRanges(std::move(read));
  std::erase_if(written, [&](ArenaRange range) { return findOverlap(read, range); });
  return written;
}

std::vector<const plan::Entry *> entriesToLoad(const plan::Program &program, std::span<const std::string> names) {
  std::vector<const plan::Entry *> entries;
  for (const plan::Entry *entry : *program.entries())
    if (std::string_view name = entry->name()->string_view();
        name == step::kPrepareEntry || std::ranges::find(names, name) != names.end())
      entries.push_back(entry);
  std::erase_if(entries, isPreparation);
  const std::vector<ArenaRange> touched = mergeRanges(boundRanges(entries));
  for (const plan::Entry *entry : *program.entries())
    if (isPreparation(entry) &&
        std::ranges::any_of(preparedRanges(*entry), [&](ArenaRange range) { return findOverlap(touched, range); }))
      entries.push_back(entry);
  return entries;
}

std::vector<std::string> stepEntries(const PlanFile &plan) {
  if (plan.hasEntry(step::kUpdateEntry))
    return {step::kGradientsEntry, step::kUpdateEntry};
  return {step::kForwardEntry};
}

Footprint Footprint::of(const plan::Plan &plan, const plan::Program &program,
                        std::span<const plan::Entry *const> entries, uint64_t largestBlock) {
  std::vector<ArenaRange> ranges = boundRanges(entries);
  std::vector<ArenaRange> touched = mergeRanges(ranges);
  std::vector<const plan::Entry *> steps(entries.begin(), entries.end());
  std::erase_if(steps, isPreparation);
  const std::vector<ArenaRange> touchedBySteps = mergeRanges(boundRanges(steps));

  Footprint footprint;
  for (const plan::Placement *placement : *program.placements()) {
    const plan::Tensor &tensor = *plan.tensors()->Get(placement->tensor());
    ArenaRange range = ArenaRange::of(tensor, *placement);
    const ArenaRange *overlap = findOverlap(touched, range);
    // Another entry's output may share memory with these entries' temporaries, and should not enlarge it.
    if (overlap && (tensor.role() != plan::Role::Output || overlap->contains(range))) {
      footprint.tensors.push_back(placement);
      ranges.push_back(range);
      if (tensor.role() == plan::Role::Frozen && !findOverlap(touchedBySteps, range))
        footprint.passing.push_back(range);
    }
  }
  footprint.used = mergeRanges(ranges);
  // A binding may be rounded up to whole words, so the widest range that overlaps a passing weight stands for it.
  const std::vector<ArenaRange> wholes = mergeRanges(ranges, std::nullopt);
  for (ArenaRange &range : footprint.passing)
    range = *findOverlap(wholes, range);
  footprint.passing = mergeRanges(std::move(footprint.passing), std::nullopt);
  std::erase_if(ranges, [&](ArenaRange range) { return findOverlap(footprint.passing, range); });
  // A smaller hole is not worth another allocation.
  constexpr uint64_t kLargestHole = 4 << 20;
  footprint.blocks = mergeRanges(std::move(ranges), kLargestHole, largestBlock);
  return footprint;
}

} // namespace hlx
