#include "runtime/executor/Fit.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

using plan::Role;

/// What the driver allocates by itself for pipelines and command buffers, once the free memory has been counted.
constexpr uint64_t kDriverBytes = 128 << 20;

/// The flags that shrink each large part of the footprint, largest part first.
std::string adviceFor(const Session::State &state) {
  uint64_t trained = 0, frozen = 0, caches = 0;
  for (const plan::Placement *placement : state.footprint.tensors) {
    const plan::Tensor &tensor = *state.plan->table().tensors()->Get(placement->tensor());
    uint64_t bytes = placedBytes(tensor, *placement);
    trained += tensor.role() == Role::Parameter || tensor.role() == Role::Gradient || tensor.role() == Role::Optimizer
                   ? bytes
                   : 0;
    frozen += tensor.role() == Role::Frozen ? bytes : 0;
    caches += tensor.role() == Role::State ? bytes : 0;
  }
  bool trains = state.findEntry(step::kGradientsEntry).ok();
  bool hasAdapters = state.plan->findTensor(Role::Frozen, step::kLoraAlpha) != nullptr;
  uint64_t total = state.footprint.bytes();
  struct Part {
    uint64_t bytes;
    const char *name, *flags;
  };
  std::array<Part, 3> parts = {{
      {total - std::min(total, trained + frozen + caches), "Activations",
       trains ? "--recompute, a smaller --dim batch=N (hlx-run --accumulate N makes up for it), or a smaller --dim "
                "sequence=N"
              : "a smaller --dim batch=N or --dim sequence=N"},
      {trained, "Trainable weights and their state",
       !trains       ? "--loss none --weight-type q4_k"
       : hasAdapters ? "a smaller --lora RANK, or fewer --lora-target"
                     : "--lora RANK --weight-type q4_k, or --freeze GLOB; or train with --optimizer adamw8"},
      {caches, "Caches", "--kv-cache f16, or a smaller --dim context=N"},
  }};
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  std::string advice;
  for (const Part &part : parts)
    if (part.bytes > 0)
      advice += joined("\n  ", part.name, " take ", describeBytes(part.bytes), ": compile with ", part.flags);
  return advice;
}

} // namespace

Result<Tiers> fitOnDevice(const Session::State &state, uint64_t largestBlock) {
  const DeviceInfo &device = state.device->info;
  uint64_t free = state.device->freeBytes();
  free =
      std::min(free - (device.kind == DeviceKind::Discrete ? std::min(free, kDriverBytes) : 0), state.debug.maxMemory);
  // Where the device's memory is the host's, moving a weight frees nothing. HLX_MAX_MEMORY stands for a smaller card.
  bool hasOwnMemory = device.kind != DeviceKind::Cpu || free == state.debug.maxMemory;
  Tiers tiers =
      Tiers::of(state.plan->table(), state.footprint, state.entries, hasOwnMemory ? free : UINT64_MAX, largestBlock);
  uint64_t needed = tiers.deviceBytes(), onHost = totalBytes(tiers.hostBlocks);
  if (needed > free)
    return Status::error("the plan needs ", describeBytes(needed), " (", needed, " bytes) of device memory",
                         onHost ? " even with its frozen weights in host memory" : "", ", but ", device.name, " has ",
                         describeBytes(free), " (", free, " bytes) free", adviceFor(state));
  if (uint64_t hostFree = availableHostBytes().value_or(UINT64_MAX); onHost > hostFree)
    return Status::error(describeBytes(onHost), " of frozen weights do not fit on ", device.name,
                         ", and the host has only ", describeBytes(hostFree),
                         " free; compile with a smaller --weight-type, such as q4_k", adviceFor(state));
  // A block above the device's own limit is still tried, since drivers often give more than they promise.
  for (ArenaRange block : state.footprint.blocks)
    if (block.size() > state.debug.maxAllocation)
      return Status::error("the plan needs ", block.size(), " bytes in one allocation, but HLX_MAX_ALLOCATION allows ",
                           state.debug.maxAllocation, adviceFor(state));
  return tiers;
}

std::string describeHostTier(const Tiers &tiers) {
  // Eight lanes of PCIe 4, as many 8 GB cards have.
  constexpr double kBusBytesPerMillisecond = 14e6;
  if (tiers.hostBlocks.empty())
    return "";
  return joined("; ", describeBytes(totalBytes(tiers.hostBlocks)), " of frozen weights stay in host memory, so up to ",
                describeBytes(tiers.busBytes), " cross the bus in each step",
                formatted(" (about %.0f ms at 14 GB/s)", double(tiers.busBytes) / kBusBytesPerMillisecond));
}

} // namespace hlx
