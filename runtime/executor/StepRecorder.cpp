// Session::record: lays out a step's staging memory and records its commands.
#include "runtime/executor/Checks.h"
#include "runtime/executor/Encoding.h"
#include "runtime/executor/EntryRecorder.h"
#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {

class StepRecorder {
public:
  static Result<Step> record(std::shared_ptr<Session::State> session, const StepOptions &options) {
    Step step;
    step.state = std::make_shared<Step::State>(std::move(session), options);
    HLX_ASSIGN(step.state->commands, CommandList::create(*step.state->session->device));
    HLX_TRY(StepRecorder(*step.state).recordAll());
    return step;
  }

private:
  /// Device bytes and their place in a staging buffer.
  struct Copy {
    ArenaRange range;
    uint64_t stagingOffset;
  };

  explicit StepRecorder(Step::State &step)
      : step(step), options(step.options), session(*step.session), commands(*step.commands) {}

  Status recordAll() {
    std::vector<const plan::Entry *> entries;
    std::vector<std::string> outputs = options.outputs;
    for (const std::string &name : options.entries) {
      HLX_ASSIGN(entries.emplace_back(), session.findEntry(name));
      for (const plan::Tensor *check : checksOf(session, *entries.back()))
        outputs.emplace_back(nameOf(*check));
    }
    HLX_ASSIGN(std::vector<Copy> uploads, stage(plan::Role::Input, options.inputs, step.inputStaging, step.inputs));
    HLX_ASSIGN(std::vector<Copy> downloads, stage(plan::Role::Output, outputs, step.outputStaging, step.outputs));

    for (Copy copy : uploads)
      upload(step.inputStaging, copy);
    if (options.uploadGradients)
      for (const auto &bucket : options.uploadGradients->state->buckets)
        upload(bucket.host, {bucket.range, 0});
    if (!uploads.empty() || options.uploadGradients)
      commands.fullBarrier();

    if (options.timing != Timing::None)
      HLX_TRY(startTiming(entries));
    EntryRecorder recorder(session, commands);
    for (const plan::Entry *entry : entries)
      recorder.record(*entry, [&](uint32_t position) { return afterDispatch(*entry, position); });

    if (!downloads.empty())
      commands.fullBarrier();
    for (Copy copy : downloads)
      download(step.outputStaging, copy);
    return commands.finish();
  }

  Result<const plan::Tensor *> findStaged(plan::Role role, const std::string &name) const {
    if (role == plan::Role::Output && !session.plan->findTensor(role, name) &&
        session.plan->findTensor(plan::Role::State, name))
      role = plan::Role::State;
    HLX_ASSIGN(const plan::Tensor *tensor, requireTensor(*session.plan, role, name));
    if (role == plan::Role::Output && !session.placementOf(*tensor) && elementCount(shapeOf(*tensor)))
      return Status::error("none of the session's entries writes the ", describeTensor(*tensor));
    return tensor;
  }

  /// An upload may run across padding, but not across anything that is in use.
  bool canUploadAcross(ArenaRange gap) const {
    return !session.debug.poison && !findOverlap(session.footprint.used, gap);
  }

  /// Tensors that are neighbours on the device are neighbours in staging too, so that one copy moves them all.
  std::vector<Copy> planCopies(const std::vector<const plan::Tensor *> &tensors, bool isUpload) const {
    // Another copy takes longer than so many bytes do.
    constexpr uint64_t kLargestGap = 32 << 10;
    std::vector<ArenaRange> ranges;
    for (const plan::Tensor *tensor : tensors)
      if (const plan::Placement *placement = session.placementOf(*tensor))
        ranges.push_back(ArenaRange::of(*tensor, *placement));
    std::vector<Copy> copies;
    // A size limit of zero joins only what overlaps.
    for (ArenaRange range : mergeRanges(std::move(ranges), 0, 0)) {
      Copy *last = copies.empty() ? nullptr : &copies.back();
      if (last && session.memory->locate(last->range).buffer == session.memory->locate(range).buffer &&
          range.begin - last->range.end <= kLargestGap &&
          (!isUpload || canUploadAcross({range.arena, last->range.end, range.begin})))
        last->range.end = range.end;
      else
        copies.push_back({range, endOf(copies)});
    }
    return copies;
  }

  static uint64_t endOf(const std::vector<Copy> &copies) {
    return copies.empty() ? 0 : alignUp(copies.back().stagingOffset + copies.back().range.size(), 16);
  }

  Result<std::vector<Copy>> stage(plan::Role role, const std::vector<std::string> &names, Buffer &staging,
                                  std::vector<Step::State::Staged> &staged) {
    std::vector<const plan::Tensor *> tensors;
    for (const std::string &name : names) {
      HLX_ASSIGN(tensors.emplace_back(), findStaged(role, name));
    }
    std::vector<Copy> copies = planCopies(tensors, role == plan::Role::Input);

    // An input that no entry reads gets staging all the same, so that callers need not know.
    uint64_t totalBytes = endOf(copies);
    std::vector<uint64_t> offsets;
    for (const plan::Tensor *tensor : tensors) {
      const plan::Placement *placement = session.placementOf(*tensor);
      staged.push_back({tensor, placement ? placement->type() : defaultDeviceType(tensor->type())});
      if (placement) {
        ArenaRange range = ArenaRange::of(*tensor, *placement);
        Copy copy = *std::ranges::find_if(copies, [&](Copy candidate) { return candidate.range.contains(range); });
        offsets.push_back(copy.stagingOffset + range.begin - copy.range.begin);
      } else {
        offsets.push_back(totalBytes);
        totalBytes += bytesOf(staged.back());
      }
    }
    if (totalBytes) {
      HLX_ASSIGN(staging, session.device->allocate(totalBytes, MemoryKind::Host));
    }
    std::ranges::fill(staging.mapped, std::byte());
    for (size_t index = 0; index < staged.size(); ++index)
      staged[index].bytes = staging.mapped.subspan(offsets[index], bytesOf(staged[index]));
    return copies;
  }

  static uint64_t bytesOf(const Step::State::Staged &staged) {
    return elementCount(shapeOf(*staged.tensor)) * deviceElementBytes(staged.type);
  }

  void upload(const Buffer &staging, Copy copy) {
    Location target = session.memory->locate(copy.range);
    commands.copy(staging, *target.buffer, {copy.stagingOffset, target.offset, copy.range.size()});
  }

  void download(const Buffer &staging, Copy copy) {
    Location source = session.memory->locate(copy.range);
    commands.copy(*source.buffer, staging, {source.offset, copy.stagingOffset, copy.range.size()});
  }

  Status startTiming(const std::vector<const plan::Entry *> &entries) {
    const Device &device = *session.device;
    if (!device.queueFamily.timestampBits)
      return Status::error(device.info.name, " has no timestamps, so kernels cannot be timed");
    VkQueryPoolCreateInfo info{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP, 1};
    for (const plan::Entry *entry : entries)
      info.queryCount += entry->dispatches()->size();
    HLX_ASSIGN(step.timestamps,
               device.create(device.vk.CreateQueryPool, device.vk.DestroyQueryPool, info, "time kernels"));
    commands.resetTimestamps(*step.timestamps, info.queryCount);
    commands.timestamp(*step.timestamps, 0);
    return {};
  }

  /// Returns whether it recorded a barrier.
  bool afterDispatch(const plan::Entry &entry, uint32_t position) {
    bool endsLevel = position + 1 == entry.dispatches()->size() || entry.dispatches()->Get(position + 1)->barrier();
    bool isTimed = options.timing == Timing::Dispatches || (options.timing == Timing::Levels && endsLevel);
    if (isTimed) {
      const plan::Dispatch *dispatch = entry.dispatches()->Get(position);
      step.timedDispatches.push_back({&entry, dispatch, session.selection.variantOf(*dispatch)});
      commands.timestamp(*step.timestamps, step.timedDispatches.size());
      commands.computeBarrier();
    }
    bool downloaded = options.downloadGradients && entry.name()->string_view() == step::kGradientsEntry &&
                      downloadFinishedBuckets(position);
    return isTimed || downloaded;
  }

  bool downloadFinishedBuckets(uint32_t position) {
    const auto &buckets = options.downloadGradients->state->buckets;
    std::vector<size_t> &submissions = step.bucketSubmissions;
    size_t first = submissions.size();
    while (submissions.size() < buckets.size() && buckets[submissions.size()].finishedBy == position) {
      const auto &bucket = buckets[submissions.size()];
      if (submissions.size() == first)
        commands.fullBarrier();
      download(bucket.host, {bucket.range, 0});
      commands.hostBarrier();
      submissions.push_back(commands.submissionCount() - 1);
      commands.cut();
    }
    return submissions.size() > first;
  }

  Step::State &step;
  const StepOptions &options;
  const Session::State &session;
  CommandList &commands;
};

Result<Step> Session::record(const StepOptions &options) {
  if (options.downloadGradients && (options.entries.empty() || options.entries.back() != step::kGradientsEntry))
    return Status::error("a step that downloads gradients must end with the entry '", step::kGradientsEntry, "'");
  return StepRecorder::record(state, options);
}

} // namespace hlx
