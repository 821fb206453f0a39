#include "runtime/executor/SessionState.h"

#include "runtime/executor/Encoding.h"
#include "runtime/executor/EntryRecorder.h"
#include "runtime/executor/InitialValues.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/MappedFiles.h"
#include "runtime/support/Text.h"

namespace hlx {

using plan::Role;

Result<const plan::Entry *> Session::State::findEntry(std::string_view name) const {
  const plan::Entry *entry = hlx::findEntry(*selection.program, name);
  if (entry && std::ranges::count(entries, entry))
    return entry;
  if (entry)
    return Status::error("the session was not opened for the entry ", inQuotes(name));
  return Status::error("the plan has no entry ", inQuotes(name), "; it has ", describeEntries(*selection.program));
}

const plan::Placement *Session::State::placementOf(const plan::Tensor &tensor) const {
  auto found = placements.find(&tensor);
  return found == placements.end() ? nullptr : found->second;
}

Status Session::State::set(const plan::Tensor &tensor, const HostTensor &value) {
  HLX_TRY(checkCompatible(tensor, value));
  // Integers can be refused, so they are all checked before the first is written.
  if (!isFloatType(tensor.type())) {
    std::vector<int32_t> integers(value.size());
    HLX_TRY(encodeInput(tensor, value, defaultDeviceType(tensor.type()), std::as_writable_bytes(std::span(integers))));
  }
  if (auto preparation = preparations.find(&tensor); preparation != preparations.end())
    stalePreparations.insert(preparation->second);
  else if (placementOf(tensor))
    HLX_TRY(upload(tensor, value));
  if (!placementOf(tensor) || tensor.role() == Role::Frozen) {
    HostTensor &kept = hostValues[&tensor] = value;
    // A session that trains will save the value, long after the file that it is mapped from may have changed.
    if (findEntry(step::kGradientsEntry).ok())
      kept.data = SharedBytes::copyOf(value.data.bytes.data(), value.data.bytes.size());
  }
  return {};
}

Status Session::State::upload(const plan::Tensor &tensor, const HostTensor &value) {
  const plan::Placement &placement = *placementOf(tensor);
  ArenaRange range = ArenaRange::of(tensor, placement);
  needsPrepare |= hasStoredValue(tensor.role());
  return memory->write(memory->locate(range), range.size(), [&](uint64_t offset, std::span<std::byte> piece) {
    if (isBlockType(placement.type())) {
      std::ranges::copy(value.data.bytes.subspan(offset, piece.size()), piece.begin());
      return Status();
    }
    return encode(tensor, value, offset / deviceElementBytes(placement.type()), placement.type(), piece);
  });
}

Status Session::State::prepareWeights() {
  while (!stalePreparations.empty()) {
    const plan::Entry *entry = *stalePreparations.begin();
    // Passing weights take turns in one memory, so those that have not changed are gone from it too.
    for (auto [weight, preparation] : preparations)
      if (preparation == entry) {
        HLX_ASSIGN(HostTensor value, get(*weight));
        HLX_TRY(upload(*weight, value));
      }
    HLX_TRY(memory->flush());
    HLX_TRY(run(*entry));
    stalePreparations.erase(entry);
  }
  return {};
}

Result<HostTensor> Session::State::get(const plan::Tensor &tensor) {
  if (auto held = hostValues.find(&tensor); held != hostValues.end())
    return held->second.convertedTo(tensor.type());
  const plan::Placement *placement = placementOf(tensor);
  if (!placement && tensor.role() == Role::Output && elementCount(shapeOf(tensor)))
    return Status::error("none of the session's entries writes the ", describeTensor(tensor));
  if (!placement || tensor.role() == Role::Frozen) {
    if (tensor.data() && isRewritten(plan->read(*tensor.data())))
      return Status::error("the ", describeTensor(tensor), " is lost: ", inQuotes(plan->name()),
                           " was rewritten while it was in use");
    return initialValue(*plan, tensor, seed);
  }

  ArenaRange range = ArenaRange::of(tensor, *placement);
  std::vector<std::byte> bytes;
  bytes.reserve(range.size());
  HLX_TRY(memory->read(memory->locate(range), range.size(), [&](uint64_t, std::span<std::byte> piece) {
    bytes.insert(bytes.end(), piece.begin(), piece.end());
    return Status();
  }));
  return decode(tensor, placement->type(), std::move(bytes));
}

Status Session::State::run(const plan::Entry &entry) {
  if (!recordedEntries.contains(&entry)) {
    HLX_ASSIGN(auto commands, CommandList::create(*device));
    EntryRecorder(*this, *commands).record(entry);
    HLX_TRY(commands->finish());
    recordedEntries[&entry] = std::move(commands);
  }
  CommandList &commands = *recordedEntries[&entry];
  HLX_TRY(commands.submit());
  return commands.wait();
}

Status Session::State::settle() {
  HLX_TRY(prepareWeights());
  HLX_TRY(memory->flush());
  if (std::exchange(needsPrepare, false))
    if (const plan::Entry *prepare = hlx::findEntry(*selection.program, step::kPrepareEntry))
      return run(*prepare);
  return {};
}

} // namespace hlx
