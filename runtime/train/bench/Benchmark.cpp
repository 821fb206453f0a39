#include "runtime/train/bench/Benchmark.h"

#include "runtime/executor/InitialValues.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/RandomBits.h"

#include <chrono>
#include <set>

namespace hlx::bench {
namespace {

using plan::Role;

constexpr size_t kStepsInFlight = 3;
/// Larger inputs are staged once instead of once for each step in flight.
constexpr uint64_t kLargestQueuedInputs = 256 << 20;
/// Larger outputs, such as logits, stay on the device.
constexpr int64_t kMostReadBackElements = 1 << 20;
constexpr size_t kReportedLosses = 10;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Steps that are recorded alike and run in turn.
class Loop {
public:
  static Result<Loop> record(Session &session, const StepOptions &options, const NamedTensors &inputs, size_t depth) {
    Loop loop;
    for (size_t index = 0; index < depth; ++index) {
      HLX_ASSIGN(Step step, session.record(options));
      for (const std::string &name : options.inputs)
        HLX_TRY(step.setInput(name, inputs.at(name)));
      loop.steps.push_back(std::move(step));
    }
    return loop;
  }

  /// Returns the seconds that a step takes, with at most `depth` in flight.
  Result<double> run(double seconds, size_t depth = kStepsInFlight) {
    depth = std::min(depth, steps.size());
    double start = now();
    size_t count = 0;
    for (; count < kStepsInFlight || now() - start < seconds; ++count) {
      Step &step = steps[count % depth];
      if (count >= depth)
        HLX_TRY(collect(step));
      if (std::span key = step.input<int32_t>(step::kRandomKey); !key.empty())
        key[step::Step] = stepsStarted++;
      HLX_TRY(step.submit());
    }
    for (size_t pending = count - depth; pending < count; ++pending)
      HLX_TRY(collect(steps[pending % depth]));
    return (now() - start) / double(count);
  }

  std::vector<float> firstLosses;
  float lastLoss = 0;

private:
  Status collect(Step &step) {
    HLX_TRY(step.wait());
    if (std::span loss = step.output<float>(step::kLoss); !loss.empty()) {
      lastLoss = loss[0];
      if (firstLosses.size() < kReportedLosses)
        firstLosses.push_back(lastLoss);
    }
    return {};
  }

  std::vector<Step> steps;
  int32_t stepsStarted = 0;
};

Result<std::vector<DispatchTime>> timeDispatches(Session &session, const Options &options, Timing timing) {
  HLX_ASSIGN(Step step, session.record({.entries = options.entries, .timing = timing}));
  constexpr size_t kFewestRuns = 3, kMostRuns = 101;
  std::vector<std::vector<DispatchTime>> runs;
  for (double end = now() + options.seconds / 4;
       runs.size() < kFewestRuns || (runs.size() < kMostRuns && now() < end);) {
    HLX_TRY(step.submit());
    HLX_ASSIGN(runs.emplace_back(), step.dispatchTimes());
  }

  std::vector<DispatchTime> medians = runs.front();
  std::vector<double> durations(runs.size());
  double clock = 0;
  for (size_t index = 0; index < medians.size(); ++index) {
    std::ranges::transform(runs, durations.begin(), [&](const auto &run) { return run[index].duration; });
    std::ranges::sort(durations);
    medians[index].start = clock;
    clock += medians[index].duration = durations[durations.size() / 2];
  }
  return medians;
}

std::vector<KernelTime> groupByKernel(std::span<const DispatchTime> dispatches) {
  std::vector<KernelTime> kernels;
  std::map<std::vector<uint32_t>, size_t> indices;
  std::set<std::pair<size_t, std::string_view>> seenSources;
  for (const DispatchTime &time : dispatches) {
    std::vector<uint32_t> key(time.variant->grid()->begin(), time.variant->grid()->end());
    key.push_back(time.variant->module_());
    if (const auto *constants = time.variant->constants())
      key.insert(key.end(), constants->begin(), constants->end());
    auto [slot, isNew] = indices.emplace(std::move(key), kernels.size());
    if (isNew)
      kernels.push_back({time.dispatch->name()->str()});
    KernelTime &kernel = kernels[slot->second];
    kernel.dispatches.push_back(time.dispatch);
    kernel.seconds += time.duration;
    kernel.flops += double(time.dispatch->flops());
    kernel.bytes += double(time.dispatch->bytes());
    if (const auto *sources = time.dispatch->sources())
      for (const flatbuffers::String *source : *sources)
        if (seenSources.emplace(slot->second, source->string_view()).second)
          kernel.sources.push_back(source->str());
  }
  std::ranges::stable_sort(kernels, std::greater(), &KernelTime::seconds);
  return kernels;
}

/// `ends` are the last dispatches of the levels.
std::vector<LevelTime> groupByLevel(const Results &results, std::span<const DispatchTime> ends) {
  std::map<const plan::Dispatch *, size_t> kernelOf;
  for (size_t kernel = 0; kernel < results.kernels.size(); ++kernel)
    for (const plan::Dispatch *dispatch : results.kernels[kernel].dispatches)
      kernelOf[dispatch] = kernel;

  std::vector<LevelTime> levels;
  std::map<std::vector<size_t>, size_t> indices;
  auto next = results.dispatches.begin();
  for (const DispatchTime &end : ends) {
    std::vector<size_t> kernels;
    do
      kernels.push_back(kernelOf[next->dispatch]);
    while (next++->dispatch != end.dispatch);
    std::ranges::sort(kernels);
    auto [slot, isNew] = indices.emplace(kernels, levels.size());
    if (isNew)
      levels.push_back({std::move(kernels)});
    ++levels[slot->second].count;
    levels[slot->second].seconds += end.duration;
  }
  std::ranges::stable_sort(levels, std::greater(), &LevelTime::seconds);
  return levels;
}

} // namespace

Batch randomBatch(const Session &session, uint64_t seed) {
  Batch batch;
  for (const plan::Tensor *input : session.plan().tensors(Role::Input)) {
    if (isInternal(*input) || !session.holds(*input))
      continue;
    Shape shape = shapeOf(*input);
    uint64_t key = randomBits(checksum(nameOf(*input)), seed);
    HostTensor &value = batch.inputs[input->name()->str()];
    if (isFloatType(input->type())) {
      std::vector<float> values(elementCount(shape));
      drawNormal(key, 0, 1, values);
      value = {ElementType::F32, shape, SharedBytes::adopt(std::move(values))};
    } else {
      // Integers that index nothing are mostly masks, where ones leave all the work to be done.
      std::vector<int32_t> values(elementCount(shape), 1);
      for (size_t index = 0; input->index_limit() > 0 && index < values.size(); ++index)
        values[index] = int32_t((randomBits(key, index) >> 33) % input->index_limit());
      value = HostTensor::fromInts(shape, values);
    }
  }
  return batch;
}

Result<Results> measure(train::Trainer &trainer, const Batch &batch, const Options &options) {
  Session &session = trainer.session;
  NamedTensors inputs = batch.inputs;
  if (auto labels = inputs.find(step::kLabels); labels != inputs.end())
    HLX_TRY(trainer.setInput(step::kLabels, labels->second));
  const train::StepInputs control = trainer.inputsOf(trainer.wholeBatch(trainer.recipe.learningRate));
  inputs.emplace(step::kSettings, HostTensor::fromFloats({step::SettingCount}, control.settings));
  inputs.emplace(step::kRandomKey, HostTensor::fromInts({step::RandomKeySlotCount}, control.randomKey));

  StepOptions whole{.entries = options.entries};
  uint64_t inputBytes = 0;
  for (const plan::Tensor *tensor : *session.plan().table().tensors()) {
    std::string name = tensor->name()->str();
    if (tensor->role() == Role::Input && session.holds(*tensor) && inputs.contains(name)) {
      whole.inputs.push_back(name);
      inputBytes += inputs[name].data.bytes.size();
    }
    if (tensor->role() == Role::Output && session.holds(*tensor) &&
        elementCount(shapeOf(*tensor)) <= kMostReadBackElements)
      whole.outputs.push_back(name);
  }

  Results results{session.device().name, session.program().target()->str(), session.deviceBytes()};
  HLX_ASSIGN(Loop loop, Loop::record(session, whole, inputs, inputBytes > kLargestQueuedInputs ? 1 : kStepsInFlight));
  HLX_ASSIGN(Loop computeOnly, Loop::record(session, {.entries = options.entries}, inputs, kStepsInFlight));
  HLX_TRY(loop.run(options.seconds / 2).status());
  HLX_ASSIGN(results.stepSeconds, loop.run(options.seconds));
  HLX_ASSIGN(results.latencySeconds, loop.run(options.seconds / 4, 1));
  results.firstLosses = loop.firstLosses;
  results.lastLoss = loop.lastLoss;
  // A step that mostly waits for its upload lets the clocks drop again.
  if (inputBytes > kLargestQueuedInputs)
    HLX_TRY(computeOnly.run(options.seconds / 2).status());
  HLX_ASSIGN(results.computeSeconds, computeOnly.run(options.seconds / 4));
  HLX_ASSIGN(results.dispatches, timeDispatches(session, options, Timing::Dispatches));
  results.kernels = groupByKernel(results.dispatches);
  if (!options.timesLevels)
    return results;
  HLX_ASSIGN(std::vector<DispatchTime> levelEnds, timeDispatches(session, options, Timing::Levels));
  results.levels = groupByLevel(results, levelEnds);
  return results;
}

} // namespace hlx::bench
