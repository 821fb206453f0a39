#include "runtime/executor/Batch.h"

#include "runtime/executor/Encoding.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

namespace hlx {

Result<Batch> Batch::read(const PlanFile &plan, const std::string &path) {
  HLX_ASSIGN(SafetensorsFile file, readSafetensors(path));
  Batch batch;
  for (auto &[name, value] : file.tensors) {
    const plan::Tensor *input = plan.findTensor(plan::Role::Input, name);
    if (!input)
      batch.unknownNames.push_back(name);
    else if (Status status = checkCompatible(*input, value); status.ok())
      batch.inputs[name] = std::move(value);
    else
      return Status::error(inQuotes(path), ": ", status.message());
  }
  return batch;
}

Status Batch::checkComplete(const Session &session) const {
  std::string missing;
  for (const plan::Tensor *input : session.plan().tensors(plan::Role::Input))
    if (!isInternal(*input) && session.holds(*input) && !inputs.contains(input->name()->str()))
      missing += joined(missing.empty() ? "" : ", ", describeTensor(*input), " (", typeName(input->type()), " ",
                        describeShape(shapeOf(*input)), ")");
  return missing.empty() ? Status() : Status::error("the input file lacks the ", missing);
}

HostTensor Batch::settings(const PlanFile &plan, std::optional<double> dropout) const {
  int64_t labelCount = 0;
  if (auto labels = inputs.find(step::kLabels); labels != inputs.end())
    for (int64_t index = 0, size = labels->second.size(); index < size; ++index)
      labelCount += plan.table().loss() != plan::Loss::CrossEntropy || labels->second.at(index) != step::kIgnoredLabel;
  plan::TrainingDefaultsT defaults;
  if (plan.table().training())
    plan.table().training()->UnPackTo(&defaults);

  std::array<float, step::SettingCount> slots = {};
  slots[step::LearningRate] = defaults.learning_rate;
  slots[step::OneMinusBeta1] = 1 - defaults.beta1;
  slots[step::OneMinusBeta2] = 1 - defaults.beta2;
  slots[step::Epsilon] = defaults.epsilon;
  slots[step::WeightDecay] = defaults.weight_decay;
  slots[step::ClipNorm] = defaults.clip_norm;
  slots[step::UseSgd] = defaults.optimizer == plan::OptimizerKind::Sgd;
  slots[step::DropoutRate] = dropout.value_or(defaults.dropout);
  slots[step::LabelWeight] = 1 / double(std::max<int64_t>(labelCount, 1));
  slots[step::BatchWeight] = 1;
  slots[step::DynamicScale] = 1;
  return HostTensor::fromFloats({step::SettingCount}, slots);
}

} // namespace hlx
