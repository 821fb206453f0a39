#include "runtime/train/BatchStep.h"

#include "runtime/plan/PackingProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx::train {

std::vector<data::BatchInput> batchInputsOf(const PlanFile &plan) {
  std::vector<data::BatchInput> inputs;
  for (const plan::Tensor *tensor : plan.tensors(plan::Role::Input)) {
    if ((isInternal(*tensor) && nameOf(*tensor) != step::kRecordStarts) || elementCount(shapeOf(*tensor)) == 0)
      continue;
    ElementType type = isFloatType(tensor->type())           ? ElementType::F32
                       : tensor->type() == ElementType::Bool ? ElementType::U32
                                                             : ElementType::I32;
    inputs.push_back({std::string(nameOf(*tensor)), type, shapeOf(*tensor), tensor->index_limit()});
  }
  return inputs;
}

bool isInputUsed(const Session &session, std::string_view name) {
  const plan::Tensor *tensor = session.plan().findTensor(plan::Role::Input, name);
  return tensor && session.holds(*tensor);
}

HostBatch::HostBatch(std::vector<data::BatchInput> batchInputs) : inputs(std::move(batchInputs)) {
  for (const data::BatchInput &input : inputs)
    memory.emplace_back(elementCount(input.shape) * elementBytes(input.type));
  batch.assign(memory.begin(), memory.end());
}

Result<BatchStep> BatchStep::record(Session &session, StepOptions options) {
  std::vector<data::BatchInput> inputs = batchInputsOf(session.plan());
  inputs.push_back({step::kSettings, ElementType::F32, {step::SettingCount}});
  inputs.push_back({step::kRandomKey, ElementType::I32, {step::RandomKeySlotCount}});
  auto bytesOf = [](const data::BatchInput &input) { return elementCount(input.shape) * elementBytes(input.type); };

  size_t unusedBytes = 0;
  for (const data::BatchInput &input : inputs)
    if (isInputUsed(session, input.name))
      options.inputs.push_back(input.name);
    else
      unusedBytes = std::max(unusedBytes, bytesOf(input));
  BatchStep recorded;
  recorded.hasRewardMargin = session.plan().findTensor(plan::Role::Output, step::kRewardMargin) != nullptr;
  recorded.hasAccuracy = session.plan().findTensor(plan::Role::Output, step::kAccuracy) &&
                         (recorded.hasRewardMargin || options.entries.front() == step::kEvaluateEntry);
  std::vector<std::string> scores{step::kLoss};
  if (recorded.hasAccuracy)
    scores.emplace_back(step::kAccuracy);
  if (recorded.hasRewardMargin)
    scores.emplace_back(step::kRewardMargin);
  options.outputs.insert(options.outputs.end(), scores.begin(), scores.end());

  HLX_ASSIGN(recorded.step, session.record(options));
  recorded.unused = std::make_shared<std::vector<std::byte>>(unusedBytes);
  for (const data::BatchInput &input : inputs) {
    std::span<std::byte> memory = !isInputUsed(session, input.name) ? std::span(*recorded.unused).first(bytesOf(input))
                                  : isFloatType(input.type)
                                      ? std::as_writable_bytes(recorded.step.input<float>(input.name))
                                      : std::as_writable_bytes(recorded.step.input<int32_t>(input.name));
    if (memory.size() != bytesOf(input))
      return Status::error("the plan keeps the input ", inQuotes(input.name), " in a form that training cannot fill");
    recorded.batch.push_back(memory);
  }
  for (const std::string &name : scores)
    if (recorded.step.output<float>(name).size() != 1)
      return Status::error("the plan's ", inQuotes(name), " is not one f32 value");

  recorded.randomKey = {reinterpret_cast<int32_t *>(recorded.batch.back().data()), step::RandomKeySlotCount};
  recorded.batch.pop_back();
  recorded.settings = {reinterpret_cast<float *>(recorded.batch.back().data()), step::SettingCount};
  recorded.batch.pop_back();
  return recorded;
}

Scores BatchStep::scores() const {
  Scores scores{step.output<float>(step::kLoss)[0]};
  if (hasAccuracy)
    scores.accuracy = step.output<float>(step::kAccuracy)[0];
  if (hasRewardMargin)
    scores.rewardMargin = step.output<float>(step::kRewardMargin)[0];
  return scores;
}

} // namespace hlx::train
