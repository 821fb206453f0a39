#pragma once

#include "runtime/train/Scores.h"

#include <algorithm>
#include <cstdint>
#include <optional>

namespace hlx::train {

/// How far a run has come.
struct Position {
  uint64_t step = 0;
  /// Over all steps, micro-batches and ranks. With the seed it decides what comes next.
  uint64_t examples = 0;
};

struct StepResult {
  /// After the step.
  Position position;
  double learningRate = 0;
  uint64_t tokens = 0;
  Scores scores;
  double gradientNorm = 0;
  /// Whether the gradients were not finite, so that the weights stayed.
  bool skipped = false;
  /// For the next step, where the loss is scaled.
  std::optional<double> lossScale;
  /// Since the step before it ended, leaving out pauses for validation and checkpoints.
  double seconds = 0;
  /// The part of it inside MPI's all-reduce, during which the backward pass may go on.
  std::optional<double> exchangeSeconds;
  std::optional<Scores> validation;

  double tokensPerSecond() const { return tokens / std::max(seconds, 1e-9); }
};

} // namespace hlx::train
