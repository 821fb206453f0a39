// The host's side of StepProtocol.h. The command line and the C API both train through this class: it alone knows what
// goes into `$settings` and `$random`, and what `$report` and `$optimizer` mean.
#pragma once

#include "runtime/plan/StepProtocol.h"
#include "runtime/train/BatchStep.h"
#include "runtime/train/Recipe.h"
#include "runtime/train/StepResult.h"

#include <array>

namespace hlx::train {

/// What a mean loss is taken over: the batches of a step on all ranks, or those of a validation.
struct LossDivisor {
  uint64_t labels = 0, batches = 0, batchesWithLabels = 0;

  void addBatch(uint64_t labelCount) {
    labels += labelCount;
    ++batches;
    batchesWithLabels += labelCount > 0;
  }
};

/// One batch's part in a step or a validation.
struct MicroBatch {
  LossDivisor divisor;
  bool hasLabels = true;
  bool addsToGradients = false;
  double learningRate = 0;
  bool dropsOut = false;
  /// With the seed, these two key its random numbers: the steps before this one, and its place in the step.
  uint64_t step = 0, firstExample = 0;
};

struct StepInputs {
  std::array<float, step::SettingCount> settings{};
  std::array<int32_t, step::RandomKeySlotCount> randomKey{};
};

struct Gradients {
  HostTensor loss;
  /// `grad.<parameter>`, without the loss scale.
  NamedTensors values;
  bool areFinite = true;
  /// Below the program's first where the gradients overflowed at that.
  float lossScale = 1;
};

class Trainer {
public:
  /// Any plan will do. One without a loss only takes inputs.
  static Result<Trainer> create(Session session, Recipe recipe);

  Session session;
  Recipe recipe;

  // One batch at a time, which stays on the device. Each call waits for it.

  /// After the labels are set, `evaluate` and `gradients` give their mean loss, without dropout.
  Status setInput(std::string_view name, const HostTensor &value);
  /// A loss that is not finite is a failure, and leaves the weights as they were.
  Result<StepResult> trainStep(double learningRate);
  /// Without dropout, and without an update. Gradients that overflow are computed again at a lower loss scale.
  Result<Gradients> computeGradients();
  /// The batch that was set, as a training step of its own.
  MicroBatch wholeBatch(double learningRate) const;

  // For those that keep several recorded steps in flight: StepQueue, Validator and the benchmark.

  StepInputs inputsOf(const MicroBatch &batch) const;
  /// Completes a step whose data has been filled in.
  void complete(BatchStep &filled, const MicroBatch &batch) const;
  void readReport(std::span<const float> report, StepResult &result) const;
  /// Takes each step's result in order, and fails once the run has diverged.
  Status checkProgress(const StepResult &result);

  /// Whether the program needs a loss scale, which `update` then adjusts.
  bool scalesLoss() const;

private:
  Trainer(Session session, Recipe recipe) : session(std::move(session)), recipe(std::move(recipe)) {}

  bool needsStandInLabels(const MicroBatch &batch) const;
  Status setSettings(const MicroBatch &batch);
  Result<HostTensor> runGradients(const MicroBatch &batch);

  std::optional<HostTensor> labels;
  uint64_t labelCount = 1;
  uint64_t steps = 0, skipsInARow = 0;
};

/// `$optimizer` with the program's first loss scale, for state that was saved on another target.
HostTensor withFirstLossScale(const HostTensor &optimizer, const plan::Program &program);

} // namespace hlx::train
