#include "runtime/executor/SessionState.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

/// Runs of gradients with nothing but padding between them.
std::vector<ArenaRange> findRuns(const Session::State &session, uint64_t bucketBytes) {
  std::vector<std::pair<ArenaRange, plan::Role>> placed;
  placed.reserve(session.placements.size());
  for (auto [tensor, placement] : session.placements)
    placed.emplace_back(ArenaRange::of(*tensor, *placement), tensor->role());
  std::ranges::sort(placed);

  constexpr uint64_t kLargestPadding = 4096;
  std::vector<ArenaRange> runs;
  bool followsGradient = false;
  for (auto [range, role] : placed) {
    bool extends = followsGradient && range.begin <= runs.back().end + kLargestPadding &&
                   runs.back().size() < bucketBytes &&
                   session.memory->locate(range).buffer == session.memory->locate(runs.back()).buffer;
    followsGradient = role == plan::Role::Gradient;
    if (followsGradient && extends)
      runs.back().end = std::max(runs.back().end, range.end);
    else if (followsGradient)
      runs.push_back(range);
  }
  return runs;
}

uint32_t findLastWriter(const plan::Entry &entry, ArenaRange range) {
  for (uint32_t position = entry.dispatches()->size(); position--;)
    for (const plan::Binding *binding : *entry.dispatches()->Get(position)->bindings())
      if ((binding->access() & plan::Access::Write) != plan::Access::NONE &&
          findOverlap({&range, 1}, ArenaRange::of(*binding)))
        return position;
  return 0;
}

} // namespace

Result<GradientBuckets> Session::createGradientBuckets(uint64_t bucketBytes) {
  HLX_ASSIGN(const plan::Entry *entry, state->findEntry(step::kGradientsEntry));
  GradientBuckets result;
  result.state = std::make_shared<GradientBuckets::State>(state);
  for (ArenaRange range : findRuns(*state, bucketBytes)) {
    HLX_ASSIGN(Buffer host, state->device->allocate(range.size(), MemoryKind::Host));
    result.state->buckets.push_back({range, findLastWriter(*entry, range), std::move(host)});
  }
  std::ranges::stable_sort(result.state->buckets, {}, &GradientBuckets::State::Bucket::finishedBy);
  return result;
}

size_t GradientBuckets::size() const { return state->buckets.size(); }

std::span<float> GradientBuckets::operator[](size_t index) const {
  std::span<std::byte> bytes = state->buckets[index].host.mapped;
  return {reinterpret_cast<float *>(bytes.data()), bytes.size() / sizeof(float)};
}

} // namespace hlx
