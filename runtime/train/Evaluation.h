// Scores a model on all of a dataset, without training it.
#pragma once

#include "runtime/train/Trainer.h"

namespace hlx::train {

struct Evaluation {
  /// Means over the labels. Wherever those are classes, there is an accuracy.
  Scores scores;
  /// With DPO, the pairs.
  uint64_t labels = 0;
  std::optional<double> perplexity;
};

/// The inputs that the data has to fill. A plan without a loss is scored by cross-entropy, so labels are added for it.
Result<std::vector<data::BatchInput>> inputsToEvaluate(const PlanFile &plan);
/// The entries that the session needs.
std::vector<std::string> entriesToEvaluate(const PlanFile &plan);

Result<Evaluation> evaluate(Trainer &trainer, const data::Dataset &dataset);

} // namespace hlx::train
