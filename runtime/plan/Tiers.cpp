#include "runtime/plan/Tiers.h"

namespace hlx {
namespace {

struct Weight {
  ArenaRange range;
  int64_t reads = 0;
};

/// The large frozen weights, least read first. A binding may span several tensors, which then move together.
std::vector<Weight> movableWeights(const plan::Plan &plan, const Footprint &footprint,
                                   std::span<const plan::Entry *const> entries) {
  // A gain or a bias is read by every workgroup, and frees next to nothing.
  constexpr size_t kLeastRank = 2;
  std::vector<const plan::Entry *> steps;
  std::map<ArenaRange, int64_t> reads;
  for (const plan::Entry *entry : entries) {
    if (!isPreparation(entry)) {
      steps.push_back(entry);
      continue;
    }
    // Of a prepared weight, the copies move and their scales stay.
    const std::vector<ArenaRange> prepared = preparedRanges(*entry);
    for (ArenaRange range : prepared)
      if (2 * range.size() > largestBytes(prepared))
        reads[range] = 0;
  }
  std::vector<ArenaRange> bindings = boundRanges(steps), wholes = mergeRanges(bindings, std::nullopt);
  for (const plan::Placement *placement : footprint.tensors) {
    const plan::Tensor &tensor = *plan.tensors()->Get(placement->tensor());
    const ArenaRange *whole = findOverlap(wholes, ArenaRange::of(tensor, *placement));
    if (whole && tensor.role() == plan::Role::Frozen && tensor.shape()->size() >= kLeastRank)
      reads[*whole] = 0;
  }
  for (ArenaRange binding : bindings)
    if (const ArenaRange *whole = findOverlap(wholes, binding); whole && reads.contains(*whole))
      ++reads[*whole];

  std::vector<Weight> weights;
  weights.reserve(reads.size());
  for (auto [range, count] : reads)
    weights.push_back({range, count});
  std::ranges::stable_sort(weights, {}, &Weight::reads);
  return weights;
}

/// What is left of the blocks without the holes, which are merged ranges.
std::vector<ArenaRange> without(std::span<const ArenaRange> blocks, std::span<const ArenaRange> holes) {
  std::vector<ArenaRange> rest;
  for (ArenaRange block : blocks) {
    while (const ArenaRange *hole = findOverlap(holes, block)) {
      rest.push_back({block.arena, block.begin, std::max(block.begin, hole->begin)});
      block.begin = std::min(block.end, hole->end);
    }
    rest.push_back(block);
  }
  return rest;
}

} // namespace

Tiers Tiers::of(const plan::Plan &plan, const Footprint &footprint, std::span<const plan::Entry *const> entries,
                uint64_t deviceBytes, uint64_t largestBlock) {
  Tiers tiers{.deviceBlocks = footprint.blocks, .passing = footprint.passing};
  uint64_t needed = footprint.bytes();
  if (needed <= deviceBytes)
    return tiers;

  std::vector<ArenaRange> moved;
  for (const Weight &weight : movableWeights(plan, footprint, entries)) {
    if (needed <= deviceBytes)
      break;
    moved.push_back(weight.range);
    needed -= weight.range.size();
    tiers.busBytes += weight.reads * weight.range.size();
  }
  tiers.hostBlocks = mergeRanges(std::move(moved), 0, largestBlock);
  tiers.deviceBlocks = without(footprint.blocks, tiers.hostBlocks);
  // The padding between two moved weights needs no allocation.
  std::erase_if(tiers.deviceBlocks, [&](ArenaRange block) { return !findOverlap(footprint.used, block); });
  return tiers;
}

} // namespace hlx
