#include "runtime/train/StepQueue.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx::train {
namespace {

/// One runs, one waits on the device, and the others absorb the host's hiccups.
constexpr size_t kSlotCount = 4;
constexpr uint64_t kBucketBytes = 25 << 20;

} // namespace

Result<StepQueue> StepQueue::create(Trainer &trainer, const data::Dataset &dataset, FileWatch &files,
                                    const mpi::ProcessGroup &group) {
  Session &session = trainer.session;
  StepQueue queue(trainer, dataset, files, group);
  queue.rows = data::batchRows(batchInputsOf(session.plan()));

  const char *updateEntry = trainer.recipe.updateEntry();
  StepOptions last{.entries = {step::kGradientsEntry, updateEntry}, .outputs = {step::kReport}};
  if (group.usesMpi()) {
    HLX_ASSIGN(queue.buckets, session.createGradientBuckets(kBucketBytes));
    // The settings are still on the device from the last micro-batch.
    HLX_ASSIGN(
        queue.update,
        session.record({.entries = {updateEntry}, .outputs = {step::kReport}, .uploadGradients = queue.buckets}));
    last = {.entries = {step::kGradientsEntry}, .downloadGradients = queue.buckets};
  }
  queue.slots.resize(kSlotCount);
  for (Slot &slot : queue.slots) {
    HLX_ASSIGN(slot.last, BatchStep::record(session, last));
    if (trainer.recipe.accumulation > 1) {
      HLX_ASSIGN(slot.early, BatchStep::record(session, {.entries = {step::kGradientsEntry}}));
    }
  }
  HLX_ASSIGN(queue.preview, BatchStep::record(session, {.entries = {lossEntry(session.plan())}}));
  if ((queue.update ? *queue.update : queue.slots[0].last.step).output<float>(step::kReport).size() <
      step::ReportSlotCount)
    return Status::error("the plan's update does not report its gradient norm");
  return queue;
}

// `gradients` is loaded anyway, but it moves the weights that have no gradient, such as a batch norm's statistics.
const char *StepQueue::lossEntry(const PlanFile &plan) {
  const bool hasStatistics = plan.tensors(plan::Role::Parameter).size() > plan.tensors(plan::Role::Gradient).size();
  return hasStatistics ? step::kEvaluateEntry : step::kGradientsEntry;
}

std::string StepQueue::describeExchange() const {
  if (!buckets)
    return "";
  uint64_t bytes = 0;
  for (size_t i = 0; i < buckets->size(); ++i)
    bytes += (*buckets)[i].size_bytes();
  return joined(describeBytes(bytes), " in ", buckets->size(), buckets->size() == 1 ? " bucket" : " buckets");
}

data::Dataset::Example StepQueue::exampleAt(uint64_t position) const {
  return recipe.shuffle ? dataset.shuffled(recipe.seed, position) : dataset.inOrder(position);
}

data::ExampleSize StepQueue::measureBatch(uint64_t firstPosition) const {
  data::ExampleSize total;
  for (uint64_t row = 0; row < rows; ++row) {
    const data::ExampleSize size = dataset.measure(exampleAt(firstPosition + row));
    total.tokens += size.tokens;
    total.labels += size.labels;
  }
  return total;
}

// Each rank measures the examples of all, which costs less than asking the others.
StepQueue::StepSize StepQueue::measureStep(Position position) const {
  StepSize total;
  for (uint64_t firstExample = 0; firstExample < examplesPerStep(); firstExample += rows) {
    const data::ExampleSize size = measureBatch(position.examples + firstExample);
    total.tokens += size.tokens;
    total.divisor.addBatch(size.labels);
  }
  return total;
}

Status StepQueue::fill(BatchStep &target, Position position, uint64_t microBatch, double learningRate,
                       const LossDivisor &divisor) const {
  const uint64_t firstExample = (microBatch * group.size() + group.rank()) * rows;
  Status filled;
  for (uint64_t row = 0; row < rows && filled.ok(); ++row)
    filled = dataset.fill(exampleAt(position.examples + firstExample + row), row, false, target.batch);
  const bool hasLabels =
      divisor.batchesWithLabels == divisor.batches || measureBatch(position.examples + firstExample).labels > 0;
  // A file that was rewritten is the cause of whatever else is wrong with the batch.
  HLX_TRY(files.check());
  trainer.complete(target, {.divisor = divisor,
                            .hasLabels = hasLabels,
                            .addsToGradients = microBatch > 0,
                            .learningRate = learningRate,
                            .dropsOut = true,
                            .step = position.step,
                            .firstExample = firstExample});
  return filled;
}

Status StepQueue::submitMicroBatches(Position position, double learningRate) {
  const StepSize size = measureStep(position);
  const Position after{position.step + 1, position.examples + examplesPerStep()};
  for (uint64_t microBatch = 0; microBatch < recipe.accumulation; ++microBatch) {
    Slot &slot = slots[nextSlot];
    HLX_TRY(retire(slot));
    BatchStep &target = microBatch + 1 == recipe.accumulation ? slot.last : *slot.early;
    dataFailure = fill(target, position, microBatch, learningRate, size.divisor);
    if (!dataFailure.ok())
      return {};
    // This checks the range of indices before it starts any work.
    dataFailure = target.step.submit();
    if (!dataFailure.ok())
      return {};
    slot.running = &target;
    slot.result = {.position = after, .learningRate = learningRate, .tokens = size.tokens};
    nextSlot = (nextSlot + 1) % slots.size();
  }
  return {};
}

Status StepQueue::submit(Position &position, double learningRate) {
  if (!lastFinish)
    lastFinish = Clock::now();
  HLX_TRY(submitMicroBatches(position, learningRate));
  Slot &newest = slots[(nextSlot + slots.size() - 1) % slots.size()];
  dataFailure = group.shareFailure(dataFailure);
  if (!dataFailure.ok()) {
    // Under MPI this rank may have started the step, which the others will never join.
    if (group.usesMpi())
      newest.running = nullptr;
    return {};
  }
  position = newest.result.position;
  return group.usesMpi() ? exchangeAndUpdate(newest) : Status();
}

Status StepQueue::exchangeAndUpdate(Slot &slot) {
  std::chrono::duration<double> inMpi{};
  for (size_t i = 0; i < buckets->size(); ++i) {
    HLX_TRY(slot.last.step.waitForBucket(i));
    const Clock::time_point start = Clock::now();
    HLX_TRY(group.sum((*buckets)[i]));
    inMpi += Clock::now() - start;
  }
  slot.result.exchangeSeconds = inMpi.count();
  HLX_TRY(update->submit());
  return drain();
}

Status StepQueue::retire(Slot &slot) {
  const bool endsStep = slot.running == &slot.last;
  if (!slot.running)
    return {};
  BatchStep &running = endsStep ? slot.last : *slot.early;
  slot.running = nullptr;
  if (Status status = running.step.wait(); !status.ok()) {
    // A failed check is reported once, and a lost device every time.
    if (!running.step.wait().ok())
      return status;
    if (refusedBatch.ok())
      refusedBatch = Status::error("step ", slot.result.position.step, " is skipped: ", status.message());
  }
  scoresSoFar += running.scores();
  if (!endsStep)
    return {};

  StepResult &result = slot.result;
  result.scores = std::exchange(scoresSoFar, {});
  HLX_TRY(group.sum(result.scores));
  Step &updating = update ? *update : running.step;
  HLX_TRY(updating.wait());
  trainer.readReport(updating.output<float>(step::kReport), result);
  const Clock::time_point now = Clock::now();
  result.seconds = std::chrono::duration<double>(now - *std::exchange(lastFinish, now)).count();
  finished.push_back(result);
  return {};
}

Status StepQueue::drain() {
  for (size_t i = 0; i < slots.size(); ++i)
    HLX_TRY(retire(slots[(nextSlot + i) % slots.size()]));
  lastFinish.reset();
  return {};
}

Result<double> StepQueue::previewLoss(Position position) {
  BatchStep &target = *preview;
  HLX_TRY(fill(target, position, 0, 0, measureStep(position).divisor));
  HLX_TRY(target.step.submit());
  HLX_TRY(target.step.wait());
  return target.scores().loss;
}

} // namespace hlx::train
