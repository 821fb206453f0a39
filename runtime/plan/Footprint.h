// Which bytes of a program's arenas a set of entries needs.
#pragma once

#include "runtime/plan/PlanFile.h"

namespace hlx {

struct ArenaRange {
  uint32_t arena = 0;
  uint64_t begin = 0;
  uint64_t end = 0;

  static ArenaRange of(const plan::Binding &binding) {
    return {binding.arena(), binding.offset(), binding.offset() + binding.size()};
  }
  static ArenaRange of(const plan::Tensor &tensor, const plan::Placement &placement) {
    return {placement.arena(), placement.offset(), placement.offset() + placedBytes(tensor, placement)};
  }

  uint64_t size() const { return end - begin; }
  bool contains(ArenaRange other) const { return arena == other.arena && begin <= other.begin && other.end <= end; }
  auto operator<=>(const ArenaRange &) const = default;
};

/// Sorts ranges and drops empty ones. Joins those that overlap, and those at most `largestGap` apart as long as the
/// result stays within `largestSize`. Without a gap, not even neighbours are joined.
std::vector<ArenaRange> mergeRanges(std::vector<ArenaRange> ranges, std::optional<uint64_t> largestGap = 0,
                                    uint64_t largestSize = UINT64_MAX);
/// The first of some merged ranges that overlaps `range`, or null.
const ArenaRange *findOverlap(std::span<const ArenaRange> merged, ArenaRange range);

uint64_t totalBytes(std::span<const ArenaRange> ranges);
uint64_t largestBytes(std::span<const ArenaRange> ranges);

/// The bindings of all the entries' dispatches.
std::vector<ArenaRange> boundRanges(std::span<const plan::Entry *const> entries);

inline bool hasInt8Products(const plan::Program &program) {
  return (program.features() & (plan::Feature::Int8Matrices | plan::Feature::IntegerDotProduct)) != plan::Feature::NONE;
}

/// What a preparation leaves for other entries: the bindings that it writes and never reads.
std::vector<ArenaRange> preparedRanges(const plan::Entry &preparation);

/// The named entries that the program has, `prepare`, and the preparations of the weights that they use.
std::vector<const plan::Entry *> entriesToLoad(const plan::Program &program, std::span<const std::string> names);
/// The entries of the plan's usual step: `gradients` and `update` if it has a loss, else `forward`.
std::vector<std::string> stepEntries(const PlanFile &plan);

struct Footprint {
  /// The bytes of all bindings and of `tensors`, merged.
  std::vector<ArenaRange> used;
  /// Cover `used` except for `passing`, in one allocation each.
  std::vector<ArenaRange> blocks;
  /// The weights that only their preparations read. They take turns in one more allocation.
  std::vector<ArenaRange> passing;
  /// The tensors that the entries use. Each lies within a block, or is passing.
  std::vector<const plan::Placement *> tensors;

  /// A block passes `largestBlock` only where overlapping bindings allow no cut.
  static Footprint of(const plan::Plan &plan, const plan::Program &program, std::span<const plan::Entry *const> entries,
                      uint64_t largestBlock = UINT64_MAX);
  uint64_t bytes() const { return totalBytes(blocks) + largestBytes(passing); }
};

} // namespace hlx
