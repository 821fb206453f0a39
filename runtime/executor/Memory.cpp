#include "runtime/executor/Memory.h"

#include "runtime/plan/PlanHeader.h"

namespace hlx {
namespace {

/// A block starts this aligned within its arena, so that offsets keep the alignment that the compiler gave them.
constexpr uint64_t kBlockAlignment = 256;
constexpr uint64_t kLeastStaging = 64 << 10;
constexpr uint64_t kMostStaging = 32 << 20;

uint64_t baseOf(ArenaRange block) { return block.begin / kBlockAlignment * kBlockAlignment; }

} // namespace

Result<std::unique_ptr<Memory>> Memory::allocate(Device &device, const Tiers &tiers, uint32_t fillWord) {
  auto memory = std::make_unique<Memory>();
  std::ranges::merge(tiers.deviceBlocks, tiers.hostBlocks, std::back_inserter(memory->ranges));
  HLX_ASSIGN(memory->commands, CommandList::create(device));
  uint64_t total = 0;
  for (ArenaRange block : memory->ranges) {
    uint64_t bytes = alignUp(block.end, kBlockAlignment) - baseOf(block);
    MemoryKind kind = findOverlap(tiers.hostBlocks, block) ? MemoryKind::HostForKernels : MemoryKind::Device;
    HLX_ASSIGN(Buffer buffer, device.allocate(bytes, kind));
    memory->commands->fill(buffer, 0, bytes, fillWord);
    memory->buffers.push_back(std::move(buffer));
    memory->hasCommands = true;
    total += bytes;
  }
  memory->passing = tiers.passing;
  if (uint64_t bytes = largestBytes(tiers.passing); bytes > 0) {
    HLX_ASSIGN(memory->forPassing, device.allocate(alignUp(bytes, kBlockAlignment), MemoryKind::Device));
  }
  HLX_ASSIGN(memory->staging, device.allocate(std::clamp(total, kLeastStaging, kMostStaging), MemoryKind::Host));
  HLX_TRY(memory->flush());
  return memory;
}

Location Memory::locate(ArenaRange range) const {
  if (const ArenaRange *weight = findOverlap(passing, range); weight && weight->contains(range))
    return {&forPassing, range.begin - weight->begin};
  const ArenaRange *block = findOverlap(ranges, range);
  return {&buffers[block - ranges.data()], range.begin - baseOf(*block)};
}

Status Memory::write(Location target, uint64_t bytes, const Piecewise &produce) {
  // An earlier write of this batch may have the same target.
  if (hasCommands)
    commands->fullBarrier();
  for (uint64_t done = 0; done < bytes;) {
    if (stagedBytes == staging.mapped.size())
      HLX_TRY(flush());
    VkBufferCopy region{stagedBytes, target.offset + done, std::min(bytes - done, staging.mapped.size() - stagedBytes)};
    HLX_TRY(produce(done, staging.mapped.subspan(stagedBytes, region.size)));
    commands->copy(staging, *target.buffer, region);
    hasCommands = true;
    stagedBytes += alignUp(region.size, 16);
    done += region.size;
  }
  return {};
}

void Memory::zero(ArenaRange range) {
  Location start = locate(range);
  uint64_t offset = start.offset / 4 * 4;
  if (std::exchange(hasCommands, true))
    commands->fullBarrier();
  commands->fill(*start.buffer, offset, alignUp(start.offset + range.size(), 4) - offset, 0);
}

Status Memory::read(Location source, uint64_t bytes, const Piecewise &consume) {
  HLX_TRY(flush());
  for (uint64_t done = 0; done < bytes; done += staging.mapped.size()) {
    VkBufferCopy region{source.offset + done, 0, std::min(bytes - done, staging.mapped.size())};
    commands->copy(*source.buffer, staging, region);
    hasCommands = true;
    HLX_TRY(flush());
    HLX_TRY(consume(done, staging.mapped.first(region.size)));
  }
  return {};
}

Status Memory::flush() {
  if (!std::exchange(hasCommands, false))
    return {};
  stagedBytes = 0;
  HLX_TRY(commands->finish());
  HLX_TRY(commands->submit());
  return commands->reset();
}

} // namespace hlx
