#pragma once

#include "runtime/support/MappedFiles.h"
#include "runtime/train/Trainer.h"
#include "runtime/train/mpi/ProcessGroup.h"

#include <chrono>

namespace hlx::train {

/// Feeds a trainer from a dataset. The host fills the next batches while the device works, so results come a few steps
/// late. Under MPI each step is waited for, since the host takes part in it.
class StepQueue {
public:
  /// The arguments must outlive the queue.
  static Result<StepQueue> create(Trainer &trainer, const data::Dataset &dataset, FileWatch &files,
                                  const mpi::ProcessGroup &group);

  uint64_t examplesPerStep() const { return rows * recipe.accumulation * group.size(); }
  /// An entry that gives the loss and changes no weight. The session needs it.
  static const char *lossEntry(const PlanFile &plan);
  /// "19 buckets, 474.7 MiB", or empty without MPI.
  std::string describeExchange() const;

  /// Starts the step that follows `position` and advances it, or else sets `dataFailure`.
  Status submit(Position &position, double learningRate);
  Status drain();
  /// The loss of the batch that follows `position`, without a change to the weights. Drain first.
  Result<double> previewLoss(Position position);

  /// In order. The caller takes them away.
  std::vector<StepResult> finished;
  /// Why a step could not start, on this rank or another. The weights are those of the step before, and none may
  /// follow.
  Status dataFailure;
  /// Why the model's own checks first refused a batch. That step was skipped, and later ones are sound.
  Status refusedBatch;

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

  /// The examples of a step, on all ranks.
  struct StepSize {
    uint64_t tokens = 0;
    LossDivisor divisor;
  };

  StepQueue(const Trainer &trainer, const data::Dataset &dataset, FileWatch &files, const mpi::ProcessGroup &group)
      : trainer(trainer), recipe(trainer.recipe), dataset(dataset), files(files), group(group) {}

  data::Dataset::Example exampleAt(uint64_t position) const;
  data::ExampleSize measureBatch(uint64_t firstPosition) const;
  StepSize measureStep(Position position) const;
  Status fill(BatchStep &target, Position position, uint64_t microBatch, double learningRate,
              const LossDivisor &divisor) const;
  Status submitMicroBatches(Position position, double learningRate);
  Status exchangeAndUpdate(Slot &slot);
  Status retire(Slot &slot);

  const Trainer &trainer;
  const Recipe &recipe;
  const data::Dataset &dataset;
  FileWatch &files;
  const mpi::ProcessGroup &group;
  uint64_t rows = 0;

  std::vector<Slot> slots;
  size_t nextSlot = 0;
  std::optional<GradientBuckets> buckets;
  std::optional<BatchStep> preview;
  /// Under MPI: uploads the summed gradients and applies them.
  std::optional<Step> update;

  Scores scoresSoFar;
  /// Unset while nothing is in flight.
  std::optional<Clock::time_point> lastFinish;
};

} // namespace hlx::train
