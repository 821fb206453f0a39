#include "runtime/executor/Poison.h"

#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {

std::vector<ArenaRange> wholeArenas(const plan::Program &program, const Footprint &footprint) {
  std::vector<ArenaRange> arenas;
  arenas.reserve(footprint.blocks.size());
  for (ArenaRange block : footprint.blocks)
    arenas.push_back({block.arena, 0, program.arenas()->Get(block.arena)});
  return mergeRanges(std::move(arenas));
}

void clearPersistentBytes(Memory &memory, const plan::Plan &plan, const Footprint &footprint,
                          std::span<const plan::Entry *const> entries) {
  std::vector<ArenaRange> ranges;
  for (const plan::Placement *placement : footprint.tensors)
    if (const plan::Tensor &tensor = *plan.tensors()->Get(placement->tensor()); tensor.role() != plan::Role::Output)
      ranges.push_back(ArenaRange::of(tensor, *placement));
  for (const plan::Entry *entry : entries)
    if (std::string_view name = entry->name()->string_view();
        name.starts_with(step::kUpdateEntry) || name == step::kPrepareEntry)
      for (const plan::Dispatch *dispatch : *entry->dispatches())
        for (const plan::Binding *binding : *dispatch->bindings())
          if ((binding->access() & plan::Access::Read) != plan::Access::NONE)
            ranges.push_back(ArenaRange::of(*binding));
  for (ArenaRange range : mergeRanges(std::move(ranges)))
    memory.zero(range);
}

Status checkPoison(Memory &memory, const Footprint &footprint) {
  std::vector<ArenaRange> used = footprint.used;
  for (ArenaRange &range : used)
    range = {range.arena, range.begin / 4 * 4, alignUp(range.end, 4)};
  used = mergeRanges(std::move(used));

  for (ArenaRange block : memory.blocks())
    HLX_TRY(memory.read(memory.locate(block), block.size(), [&](uint64_t offset, std::span<std::byte> piece) {
      uint64_t start = block.begin + offset;
      for (uint64_t at = start; at < start + piece.size(); ++at) {
        if (piece[at - start] == std::byte(0xff))
          continue;
        const ArenaRange *owner = findOverlap(used, {block.arena, at, at + 1});
        if (!owner)
          return Status::error("a kernel wrote byte ", at, " of arena ", block.arena, ", which is in no binding");
        at = owner->end - 1;
      }
      return Status();
    }));
  return {};
}

} // namespace hlx
