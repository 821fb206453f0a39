#include "runtime/train/Validator.h"

#include "runtime/executor/BaseModel.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/Signals.h"

namespace hlx::train {

Result<Validator> Validator::create(Trainer &trainer, const data::Dataset &dataset, FileWatch &files,
                                    uint64_t maxBatches, const mpi::ProcessGroup &group) {
  const PlanFile &plan = trainer.session.plan();
  Validator validator(trainer, dataset, files, group);
  validator.rows = data::batchRows(batchInputsOf(plan));
  validator.examples = maxBatches == 0 ? dataset.size() : std::min(dataset.size(), maxBatches * validator.rows);
  validator.fillersCount = plan.table().loss() != plan::Loss::CrossEntropy && plan.table().loss() != plan::Loss::Dpo;
  for (uint64_t batch = 0; batch * validator.rows < validator.examples; ++batch)
    validator.divisor.addBatch(validator.labelsOfBatch(batch));
  if (validator.divisor.labels == 0)
    return Status::error("the validation data has no label that counts in the loss");

  validator.steps.resize(2);
  for (BatchStep &recorded : validator.steps) {
    HLX_ASSIGN(recorded, BatchStep::record(trainer.session, {.entries = {step::kEvaluateEntry}}));
  }
  return validator;
}

data::Dataset::Example Validator::exampleAt(uint64_t index) const {
  const double spacing = static_cast<double>(dataset.size()) / examples;
  return dataset.inOrder(static_cast<uint64_t>(index % examples * spacing));
}

uint64_t Validator::labelsOfBatch(uint64_t batch) const {
  uint64_t labels = 0;
  for (uint64_t index = batch * rows; index < (batch + 1) * rows && (index < examples || fillersCount); ++index)
    labels += dataset.measure(exampleAt(index)).labels;
  return labels;
}

Result<std::string> Validator::checksumOfExamples() const {
  const HostBatch scratch(batchInputsOf(trainer.session.plan()));
  std::vector<uint64_t> checksums;
  for (uint64_t index = 0; index < examples; ++index) {
    HLX_TRY(dataset.fill(exampleAt(index), 0, false, scratch.batch));
    // The first row alone, so that the batch size plays no part.
    for (size_t input = 0; input < scratch.inputs.size(); ++input) {
      const Shape &shape = scratch.inputs[input].shape;
      const std::span<std::byte> bytes = scratch.batch[input];
      const bool hasRows = !shape.empty() && shape[0] % rows == 0;
      checksums.push_back(checksum(hasRows ? bytes.first(bytes.size() / rows) : bytes));
    }
  }
  return hexChecksum(std::as_bytes(std::span(checksums)));
}

Status Validator::fill(BatchStep &target, uint64_t batch) const {
  Status filled;
  for (uint64_t row = 0, index = batch * rows; row < rows && filled.ok(); ++row, ++index)
    filled = dataset.fill(exampleAt(index), row, index >= examples && !fillersCount, target.batch);
  HLX_TRY(files.check());
  trainer.complete(target, {.divisor = divisor, .hasLabels = labelsOfBatch(batch) > 0});
  return filled;
}

Result<std::optional<Scores>> Validator::measureOwnBatches() {
  Scores scores;
  uint64_t submitted = 0, collected = 0;
  auto collect = [&] {
    BatchStep &oldest = steps[collected++ % steps.size()];
    HLX_TRY(oldest.step.wait());
    scores += oldest.scores();
    return Status();
  };

  uint64_t batch = group.rank();
  for (; batch < divisor.batches && !stopRequested(); batch += group.size()) {
    if (submitted - collected == steps.size())
      HLX_TRY(collect());
    BatchStep &next = steps[submitted++ % steps.size()];
    HLX_TRY(fill(next, batch));
    HLX_TRY(next.step.submit());
  }
  while (collected < submitted)
    HLX_TRY(collect());
  return batch < divisor.batches ? std::nullopt : std::optional(scores);
}

Result<std::optional<Scores>> Validator::measure() {
  const Result<std::optional<Scores>> own = measureOwnBatches();
  HLX_TRY(group.shareFailure(own.status()));
  HLX_ASSIGN(bool wasStopped, group.isTrueAnywhere(!own->has_value()));
  if (wasStopped)
    return std::optional<Scores>();
  Scores scores = **own;
  HLX_TRY(group.sum(scores));
  return std::optional(scores);
}

} // namespace hlx::train
