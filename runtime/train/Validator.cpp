#include "runtime/train/Validator.h"

#include "runtime/plan/StepProtocol.h"

namespace hlx::train {

Result<Validator> Validator::create(Session &session, const data::Dataset &dataset, uint64_t maxBatches,
                                    const mpi::ProcessGroup &group) {
  Validator validator(dataset, group);
  validator.rows = data::batchRows(batchInputsOf(session.plan()));
  validator.examples = maxBatches == 0 ? dataset.size() : std::min(dataset.size(), maxBatches * validator.rows);
  validator.batches = (validator.examples + validator.rows - 1) / validator.rows;

  validator.fillersCount = session.plan().table().loss() != plan::Loss::CrossEntropy;
  uint64_t labels = 0;
  for (uint64_t i = 0; i < (validator.fillersCount ? validator.batches * validator.rows : validator.examples); ++i)
    labels += dataset.measure(validator.exampleAt(i)).labels;
  if (labels == 0)
    return Status::error("the validation data has no label that counts in the loss");

  validator.steps.resize(2);
  for (BatchStep &recorded : validator.steps) {
    HLX_ASSIGN(recorded, BatchStep::record(session, {.entries = {step::kEvaluateEntry}}));
    recorded.settings[step::LabelWeight] = 1.0 / labels;
    recorded.settings[step::BatchWeight] = 1.0 / validator.batches;
  }
  return validator;
}

data::Dataset::Example Validator::exampleAt(uint64_t index) const {
  const double spacing = static_cast<double>(dataset.size()) / examples;
  return dataset.inOrder(static_cast<uint64_t>(index % examples * spacing));
}

Result<double> Validator::measure() {
  double loss = 0;
  uint64_t submitted = 0, collected = 0;
  auto collect = [&] {
    BatchStep &oldest = steps[collected++ % steps.size()];
    HLX_TRY(oldest.step.wait());
    loss += oldest.loss();
    return Status();
  };

  for (uint64_t batch = group.rank(); batch < batches; batch += group.size()) {
    if (submitted - collected == steps.size())
      HLX_TRY(collect());
    BatchStep &next = steps[submitted++ % steps.size()];
    for (uint64_t row = 0, index = batch * rows; row < rows; ++row, ++index)
      HLX_TRY(dataset.fill(exampleAt(index), row, index >= examples && !fillersCount, next.batch));
    HLX_TRY(next.step.submit());
  }
  while (collected < submitted)
    HLX_TRY(collect());
  HLX_TRY(group.sum(std::span(&loss, 1)));
  return loss;
}

} // namespace hlx::train
