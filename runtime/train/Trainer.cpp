#include "runtime/train/Trainer.h"

#include "runtime/executor/Overflow.h"
#include "runtime/support/Text.h"

#include <cmath>

namespace hlx::train {
namespace {

using plan::Role;

/// Lowering the loss scale from its highest to its lowest takes fewer steps than this.
constexpr uint64_t kMaxSkipsInARow = 64;
/// About the least gradient whose square f32 holds. With less, Adam would divide by zero for a weight that has none.
constexpr double kLeastEpsilon = 1e-18;

uint64_t countLabels(const HostTensor &labels) {
  if (isFloatType(labels.type))
    return labels.size();
  uint64_t count = 0;
  for (int64_t index = 0, size = labels.size(); index < size; ++index)
    count += labels.at(index) != step::kIgnoredLabel;
  return count;
}

MicroBatch withoutDropout(MicroBatch batch) {
  batch.dropsOut = false;
  return batch;
}

HostTensor withLossScale(const HostTensor &optimizer, float scale) {
  std::vector<float> values = optimizer.toFloats();
  if (values.size() >= step::OptimizerSlotCount) {
    values[step::LossScale] = scale;
    values[step::StepsSinceOverflow] = 0;
  }
  return HostTensor::fromFloats(optimizer.shape, values);
}

Status fetchUnscaled(Session &session, Gradients &gradients) {
  gradients.areFinite = true;
  for (const plan::Tensor *tensor : session.plan().tensors(Role::Gradient)) {
    HLX_ASSIGN(HostTensor scaled, session.get(Role::Gradient, nameOf(*tensor)));
    std::vector<float> values = scaled.toFloats();
    for (float &value : values)
      gradients.areFinite &= std::isfinite(value /= gradients.lossScale);
    gradients.values[tensor->name()->str()] = {ElementType::F32, scaled.shape, SharedBytes::adopt(std::move(values))};
  }
  return {};
}

} // namespace

HostTensor withFirstLossScale(const HostTensor &optimizer, const plan::Program &program) {
  return withLossScale(optimizer, program.initial_loss_scale());
}

Result<Trainer> Trainer::create(Session session, Recipe recipe) {
  Trainer trainer(std::move(session), std::move(recipe));
  HLX_TRY(trainer.setSettings(withoutDropout(trainer.wholeBatch(trainer.recipe.learningRate))));
  return trainer;
}

bool Trainer::scalesLoss() const { return session.program().initial_loss_scale() > 1; }

// A model's own mean over no labels is 0/0, which no weight undoes. Such a batch gets labels of zero and no weight.
bool Trainer::needsStandInLabels(const MicroBatch &batch) const {
  return !batch.hasLabels && session.plan().table().loss() == plan::Loss::Model;
}

StepInputs Trainer::inputsOf(const MicroBatch &batch) const {
  const bool hasOwnLoss = session.plan().table().loss() == plan::Loss::Model;
  const uint64_t batches = hasOwnLoss ? batch.divisor.batchesWithLabels : batch.divisor.batches;

  StepInputs inputs;
  std::span<float> settings = inputs.settings;
  settings[step::LearningRate] = batch.learningRate;
  settings[step::OneMinusBeta1] = 1 - recipe.beta1;
  settings[step::OneMinusBeta2] = 1 - recipe.beta2;
  settings[step::Epsilon] = std::max(recipe.epsilon, kLeastEpsilon);
  settings[step::WeightDecay] = recipe.weightDecay;
  settings[step::ClipNorm] = recipe.clipNorm;
  settings[step::UseSgd] = recipe.optimizer == Optimizer::Sgd;
  settings[step::DropoutRate] = batch.dropsOut ? recipe.dropout : 0;
  settings[step::LabelWeight] = 1.0 / std::max<uint64_t>(batch.divisor.labels, 1);
  settings[step::BatchWeight] = needsStandInLabels(batch) ? 0 : 1.0 / std::max<uint64_t>(batches, 1);
  settings[step::Accumulate] = batch.addsToGradients;
  settings[step::DynamicScale] = scalesLoss();
  settings[step::OneMinusMuonMomentum] = 1 - recipe.muonMomentum;
  settings[step::DpoBeta] = recipe.dpoBeta;

  inputs.randomKey[step::Seed] = step::foldSeed(recipe.seed);
  inputs.randomKey[step::Step] = static_cast<int32_t>(batch.step);
  inputs.randomKey[step::FirstExample] = static_cast<int32_t>(batch.firstExample);
  return inputs;
}

void Trainer::complete(BatchStep &filled, const MicroBatch &batch) const {
  const StepInputs inputs = inputsOf(batch);
  std::ranges::copy(inputs.settings, filled.settings.begin());
  std::ranges::copy(inputs.randomKey, filled.randomKey.begin());
  if (needsStandInLabels(batch))
    std::ranges::fill(filled.step.input<int32_t>(step::kLabels), 0);
}

void Trainer::readReport(std::span<const float> report, StepResult &result) const {
  result.gradientNorm = report[step::GradientNorm];
  result.skipped = report[step::Skipped] != 0;
  if (scalesLoss())
    result.lossScale = report[step::NextLossScale];
}

Status Trainer::checkProgress(const StepResult &result) {
  skipsInARow = result.skipped ? skipsInARow + 1 : 0;
  if (!std::isfinite(result.scores.loss))
    return Status::error("the loss is not finite at step ", result.position.step);
  if (skipsInARow >= kMaxSkipsInARow)
    return Status::error("the gradients are not finite in the ", skipsInARow, " steps up to ", result.position.step);
  return {};
}

MicroBatch Trainer::wholeBatch(double learningRate) const {
  MicroBatch batch{.hasLabels = labelCount > 0, .learningRate = learningRate, .dropsOut = true, .step = steps};
  batch.divisor.addBatch(labelCount);
  return batch;
}

Status Trainer::setSettings(const MicroBatch &batch) {
  if (!session.plan().findTensor(Role::Input, step::kSettings))
    return {};
  const StepInputs inputs = inputsOf(batch);
  return session.set(Role::Input, step::kSettings, HostTensor::fromFloats({step::SettingCount}, inputs.settings));
}

Status Trainer::setInput(std::string_view name, const HostTensor &value) {
  HLX_TRY(session.set(Role::Input, name, value));
  if (name != step::kLabels)
    return {};
  labels = value;
  labelCount = session.plan().table().loss() == plan::Loss::Dpo ? value.shape.front() : countLabels(value);
  return setSettings(withoutDropout(wholeBatch(recipe.learningRate)));
}

Result<HostTensor> Trainer::runGradients(const MicroBatch &batch) {
  HLX_TRY(setSettings(batch));
  if (session.plan().findTensor(Role::Input, step::kRandomKey))
    HLX_TRY(session.set(Role::Input, step::kRandomKey,
                        HostTensor::fromInts({step::RandomKeySlotCount}, inputsOf(batch).randomKey)));
  if (needsStandInLabels(batch))
    HLX_TRY(session.set(Role::Input, step::kLabels,
                        HostTensor::fromInts(labels->shape, std::vector<int32_t>(labels->size()))));
  const Status ran = session.run(step::kGradientsEntry);

  // Other entries may run next, on what the caller set.
  if (needsStandInLabels(batch))
    HLX_TRY(session.set(Role::Input, step::kLabels, *labels));
  HLX_TRY(setSettings(withoutDropout(batch)));
  HLX_TRY(ran);
  return session.get(Role::Output, step::kLoss);
}

Result<StepResult> Trainer::trainStep(double learningRate) {
  const PlanFile &plan = session.plan();
  if (!plan.hasEntry(step::kUpdateEntry))
    return Status::error(inQuotes(plan.name()), " has no loss, so it cannot train; compile it with --loss");
  if (plan.findTensor(Role::Input, step::kLabels) && !labels)
    return Status::error("set the input 'labels' before a training step");

  HLX_ASSIGN(HostTensor loss, runGradients(wholeBatch(learningRate)));
  if (!isFinite(loss))
    return Status::error("the loss is ", loss.at(0), " after ", steps, " steps; the weights are unchanged",
                         float16Advice(session.program()));
  HLX_TRY(session.run(recipe.updateEntry()));

  StepResult result{.position = {++steps}, .learningRate = learningRate, .scores = {loss.at(0)}};
  HLX_ASSIGN(HostTensor report, session.get(Role::Output, step::kReport));
  if (report.size() < step::ReportSlotCount)
    return Status::error("the plan's update does not report its gradient norm");
  readReport(report.toFloats(), result);
  HLX_TRY(checkProgress(result));
  return result;
}

Result<Gradients> Trainer::computeGradients() {
  constexpr float kBackOff = 8, kLeastScale = 0x1p-12F;
  HLX_ASSIGN(HostTensor optimizer, session.get(Role::Optimizer, step::kOptimizer));
  if (optimizer.size() < step::OptimizerSlotCount)
    return Status::error("the plan has no loss scale");

  Gradients gradients{.lossScale = static_cast<float>(optimizer.at(step::LossScale))};
  for (;; gradients.lossScale /= kBackOff) {
    HLX_TRY(session.set(Role::Optimizer, step::kOptimizer, withLossScale(optimizer, gradients.lossScale)));
    HLX_ASSIGN(gradients.loss, runGradients(withoutDropout(wholeBatch(recipe.learningRate))));
    HLX_TRY(fetchUnscaled(session, gradients));
    if (gradients.areFinite || !scalesLoss() || !isFinite(gradients.loss) || gradients.lossScale <= kLeastScale)
      break;
  }
  HLX_TRY(session.set(Role::Optimizer, step::kOptimizer, optimizer));
  return gradients;
}

} // namespace hlx::train
