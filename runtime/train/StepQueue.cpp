#include "runtime/train/StepQueue.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx::train {
namespace {

/// One runs, one waits on the device, and the others absorb the host's hiccups.
constexpr size_t kSlotCount = 4;
constexpr uint64_t kBucketBytes = 25 << 20;

} // namespace

Result<StepQueue> StepQueue::create(Session &session, const Recipe &recipe, const data::Dataset &dataset,
                                    const mpi::ProcessGroup &group) {
  StepQueue queue(recipe, dataset, group);
  queue.rows = data::batchRows(batchInputsOf(session.plan()));
  queue.scalesLoss = session.program().initial_loss_scale() > 1;

  StepOptions last{.entries = {step::kGradientsEntry, step::kUpdateEntry}, .outputs = {step::kReport}};
  if (group.usesMpi()) {
    HLX_ASSIGN(queue.buckets, session.createGradientBuckets(kBucketBytes));
    // The settings are still on the device from the last micro-batch.
    HLX_ASSIGN(queue.update,
               session.record(
                   {.entries = {step::kUpdateEntry}, .outputs = {step::kReport}, .uploadGradients = queue.buckets}));
    last = {.entries = {step::kGradientsEntry}, .downloadGradients = queue.buckets};
  }
  queue.slots.resize(kSlotCount);
  for (Slot &slot : queue.slots) {
    HLX_ASSIGN(slot.last, BatchStep::record(session, last));
    // The first also serves previewLoss.
    if (recipe.accumulation > 1 || &slot == queue.slots.data()) {
      HLX_ASSIGN(slot.early, BatchStep::record(session, {.entries = {step::kGradientsEntry}}));
    }
  }
  if ((queue.update ? *queue.update : queue.slots[0].last.step).output<float>(step::kReport).size() <
      step::ReportSlotCount)
    return Status::error("the plan's update does not report its gradient norm");
  return queue;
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

// Each rank measures the examples of all, which costs less than asking the others.
data::ExampleSize StepQueue::measureStep(Position position) const {
  data::ExampleSize total;
  for (uint64_t i = 0; i < examplesPerStep(); ++i) {
    data::ExampleSize size = dataset.measure(exampleAt(position.examples + i));
    total.tokens += size.tokens;
    total.labels += size.labels;
  }
  return total;
}

Status StepQueue::fill(BatchStep &target, Position position, uint64_t microBatch, double learningRate,
                       uint64_t labels) const {
  const uint64_t firstExample = (microBatch * group.size() + group.rank()) * rows;
  for (uint64_t row = 0; row < rows; ++row)
    HLX_TRY(dataset.fill(exampleAt(position.examples + firstExample + row), row, false, target.batch));

  target.randomKey[step::Seed] = step::foldSeed(recipe.seed);
  target.randomKey[step::Step] = static_cast<int32_t>(position.step);
  target.randomKey[step::FirstExample] = static_cast<int32_t>(firstExample);

  std::span<float> settings = target.settings;
  settings[step::LearningRate] = learningRate;
  settings[step::OneMinusBeta1] = 1 - recipe.beta1;
  settings[step::OneMinusBeta2] = 1 - recipe.beta2;
  settings[step::Epsilon] = recipe.epsilon;
  settings[step::WeightDecay] = recipe.weightDecay;
  settings[step::ClipNorm] = recipe.clipNorm;
  settings[step::UseSgd] = recipe.optimizer == plan::OptimizerKind::Sgd;
  settings[step::DropoutRate] = recipe.dropout;
  settings[step::LabelWeight] = 1.0 / std::max<uint64_t>(labels, 1);
  settings[step::BatchWeight] = 1.0 / (recipe.accumulation * group.size());
  settings[step::Accumulate] = microBatch > 0;
  settings[step::DynamicScale] = scalesLoss;
  return {};
}

Status StepQueue::submit(Position &position, double learningRate) {
  if (!lastFinish)
    lastFinish = Clock::now();
  const data::ExampleSize size = measureStep(position);
  const Position after{position.step + 1, position.examples + examplesPerStep()};

  for (uint64_t microBatch = 0; microBatch < recipe.accumulation; ++microBatch) {
    Slot &slot = slots[nextSlot];
    HLX_TRY(retire(slot));
    const bool isLast = microBatch + 1 == recipe.accumulation;
    BatchStep &target = isLast ? slot.last : *slot.early;
    HLX_TRY(fill(target, position, microBatch, learningRate, size.labels));
    HLX_TRY(target.step.submit());
    slot.running = &target;
    slot.result = {.position = after, .learningRate = learningRate, .tokens = size.tokens};
    nextSlot = (nextSlot + 1) % slots.size();
    if (isLast && group.usesMpi())
      HLX_TRY(exchangeAndUpdate(slot));
  }
  position = after;
  return {};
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
  HLX_TRY(running.step.wait());
  lossSoFar += running.loss();
  if (!endsStep)
    return {};

  StepResult &result = slot.result;
  result.loss = std::exchange(lossSoFar, 0);
  HLX_TRY(group.sum(std::span(&result.loss, 1)));
  Step &updating = update ? *update : running.step;
  HLX_TRY(updating.wait());
  std::span<const float> report = updating.output<float>(step::kReport);
  result.gradientNorm = report[step::GradientNorm];
  result.skipped = report[step::Skipped] != 0;
  if (scalesLoss)
    result.lossScale = report[step::NextLossScale];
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
  BatchStep &target = *slots[0].early;
  HLX_TRY(fill(target, position, 0, 0, measureStep(position).labels));
  HLX_TRY(target.step.submit());
  HLX_TRY(target.step.wait());
  return target.loss();
}

} // namespace hlx::train
