// Scores a model on all of a dataset, without training it.
#pragma once

#include "runtime/train/Trainer.h"

namespace hlx::train {

struct Evaluation {
  /// The mean over the labels.
  double loss = 0;
  uint64_t labels = 0;
  /// Where the labels are classes: the share of them that the model holds likeliest.
  std::optional<double> accuracy;
  std::optional<double> perplexity;
};

/// The inputs that the data has to fill. A plan without a loss is scored by cross-entropy, so labels are added for it.
Result<std::vector<data::BatchInput>> inputsToEvaluate(const PlanFile &plan);
/// The entries that the session needs.
std::vector<std::string> entriesToEvaluate(const PlanFile &plan);

Result<Evaluation> evaluate(Trainer &trainer, const data::Dataset &dataset);

} // namespace hlx::train
