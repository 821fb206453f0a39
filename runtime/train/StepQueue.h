#pragma once

#include "runtime/train/BatchStep.h"
#include "runtime/train/Recipe.h"
#include "runtime/train/mpi/ProcessGroup.h"

#include <chrono>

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
  double loss = 0;
  double gradientNorm = 0;
  /// Whether the gradients were not finite, so that the weights stayed.
  bool skipped = false;
  /// For the next step, where the loss is scaled.
  std::optional<double> lossScale;
  /// Since the step before it ended, leaving out pauses for validation and checkpoints.
  double seconds = 0;
  /// The part of it inside MPI's all-reduce, during which the backward pass may go on.
  std::optional<double> exchangeSeconds;
  std::optional<double> validationLoss;

  double tokensPerSecond() const { return tokens / std::max(seconds, 1e-9); }
};

/// Runs training steps. The host fills the next batches while the device works, so results come a few steps late.
/// Under MPI each step is waited for, since the host takes part in it.
class StepQueue {
public:
  /// The arguments must outlive the queue.
  static Result<StepQueue> create(Session &session, const Recipe &recipe, const data::Dataset &dataset,
                                  const mpi::ProcessGroup &group);

  uint64_t examplesPerStep() const { return rows * recipe.accumulation * group.size(); }
  /// "19 buckets, 474.7 MiB", or empty without MPI.
  std::string describeExchange() const;

  /// Starts the step that follows `position`, and advances it.
  Status submit(Position &position, double learningRate);
  Status drain();
  /// The loss of the batch that follows `position`, without a change to the weights. Drain first.
  Result<double> previewLoss(Position position);

  /// In order. The caller takes them away.
  std::vector<StepResult> finished;

private:
  using Clock = std::chrono::steady_clock;

  /// Host memory for one micro-batch in flight.
  struct Slot {
    /// Only computes gradients.
    std::optional<BatchStep> early;
    /// Also updates the weights or, under MPI, downloads the gradients.
    BatchStep last;
    const BatchStep *running = nullptr;
    StepResult result;
  };

  StepQueue(const Recipe &recipe, const data::Dataset &dataset, const mpi::ProcessGroup &group)
      : recipe(recipe), dataset(dataset), group(group) {}

  data::Dataset::Example exampleAt(uint64_t position) const;
  data::ExampleSize measureStep(Position position) const;
  Status fill(BatchStep &target, Position position, uint64_t microBatch, double learningRate, uint64_t labels) const;
  Status exchangeAndUpdate(Slot &slot);
  Status retire(Slot &slot);

  const Recipe &recipe;
  const data::Dataset &dataset;
  const mpi::ProcessGroup &group;
  uint64_t rows = 0;
  bool scalesLoss = false;

  std::vector<Slot> slots;
  size_t nextSlot = 0;
  std::optional<GradientBuckets> buckets;
  /// Under MPI: uploads the summed gradients and applies them.
  std::optional<Step> update;

  double lossSoFar = 0;
  /// Unset while nothing is in flight.
  std::optional<Clock::time_point> lastFinish;
};

} // namespace hlx::train
