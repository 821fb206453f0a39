#include "runtime/train/Evaluation.h"

#include "runtime/executor/Overflow.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"
#include "runtime/train/ForwardPass.h"
#include "runtime/train/Validator.h"

#include <cmath>

namespace hlx::train {
namespace {

struct Sums {
  double loss = 0;
  uint64_t labels = 0, correct = 0;
};

Status addCrossEntropy(const HostTensor &logits, const HostTensor &labels, const plan::Program &program, Sums &sums) {
  const size_t classes = logits.shape.back();
  std::vector<Sums> ofRows(labels.size());
  std::vector<Status> outcomes(ofRows.size());
  parallelFor(ofRows.size(), [&](size_t row) {
    const auto label = static_cast<int64_t>(labels.at(row));
    if (label == step::kIgnoredLabel)
      return;
    const std::span<const float> values = floatsIn(logits).subspan(row * classes, classes);
    const Result<RowSummary> summary =
        label >= 0 && std::cmp_less(label, classes)
            ? summarizeLogits(values, program)
            : Status::error("the label ", label, " is not one of the ", classes, " classes");
    outcomes[row] = summary.status();
    if (summary.ok())
      ofRows[row] = {summary->logSumExp - values[label], 1, summary->likeliest == label};
  });
  for (size_t row = 0; row < ofRows.size(); ++row) {
    HLX_TRY(outcomes[row]);
    sums = {sums.loss + ofRows[row].loss, sums.labels + ofRows[row].labels, sums.correct + ofRows[row].correct};
  }
  return {};
}

void addSquaredErrors(std::span<const float> answers, std::span<const float> labels, Sums &sums) {
  for (size_t index = 0; index < answers.size(); ++index)
    sums.loss += std::pow(static_cast<double>(answers[index]) - labels[index], 2);
  sums.labels += answers.size();
}

Result<Evaluation> evaluateAnswers(Session &session, const data::Dataset &dataset) {
  HLX_ASSIGN(std::vector<data::BatchInput> inputs, inputsToEvaluate(session.plan()));
  const bool hasClasses = session.plan().table().loss() != plan::Loss::MeanSquaredError;
  const int64_t rows = data::batchRows(inputs);
  ForwardPass pass(session, dataset, inputs);
  Sums sums;
  HLX_TRY(pass.run([&](const HostTensor &answers, int64_t examples) {
    const HostTensor labels = pass.input(step::kLabels);
    if (hasClasses)
      return addCrossEntropy(answers, labels, session.program(), sums);
    addSquaredErrors(floatsIn(answers).first(answers.size() / rows * examples), floatsIn(labels), sums);
    return Status();
  }));
  if (sums.labels == 0)
    return Status::error("the data has no label that counts in the loss");
  Evaluation result{{sums.loss / sums.labels}, sums.labels};
  if (hasClasses) {
    result.scores.accuracy = static_cast<double>(sums.correct) / sums.labels;
    result.perplexity = std::exp(result.scores.loss);
  }
  return result;
}

/// Whether only the plan can compute its loss, and not the host from the model's answers.
bool isScoredByPlan(const PlanFile &plan) {
  return plan.table().loss() == plan::Loss::Model || plan.table().loss() == plan::Loss::Dpo;
}

Result<Evaluation> evaluateOwnLoss(Trainer &trainer, const data::Dataset &dataset) {
  const mpi::ProcessGroup alone;
  FileWatch noFiles;
  HLX_ASSIGN(Validator validator, Validator::create(trainer, dataset, noFiles, 0, alone));
  HLX_ASSIGN(std::optional<Scores> scores, validator.measure());
  return Evaluation{scores.value_or(Scores{NAN}), validator.labelCount()};
}

} // namespace

Result<std::vector<data::BatchInput>> inputsToEvaluate(const PlanFile &plan) {
  std::vector<data::BatchInput> inputs = batchInputsOf(plan);
  if (plan.table().loss() != plan::Loss::None)
    return inputs;
  HLX_ASSIGN(const plan::Tensor *answers, findAnswers(plan));
  Shape shape = shapeOf(*answers);
  if (!isFloatType(answers->type()) || shape.size() < 2 || shape.back() < 2 ||
      plan.findTensor(plan::Role::Input, step::kLabels))
    return Status::error(inQuotes(plan.name()), " has no loss, and its output ", inQuotes(nameOf(*answers)),
                         " is not the logits of classes; compile it with --loss");
  const int64_t classes = shape.back();
  shape.pop_back();
  inputs.push_back({step::kLabels, ElementType::I32, shape, classes});
  return inputs;
}

std::vector<std::string> entriesToEvaluate(const PlanFile &plan) {
  return {isScoredByPlan(plan) ? step::kEvaluateEntry : step::kForwardEntry};
}

Result<Evaluation> evaluate(Trainer &trainer, const data::Dataset &dataset) {
  Session &session = trainer.session;
  HLX_ASSIGN(Evaluation result,
             isScoredByPlan(session.plan()) ? evaluateOwnLoss(trainer, dataset) : evaluateAnswers(session, dataset));
  if (!std::isfinite(result.scores.loss))
    return Status::error("the loss is not finite", float16Advice(session.program()));
  return result;
}

} // namespace hlx::train
