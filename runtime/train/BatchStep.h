#pragma once

#include "runtime/data/Dataset.h"
#include "runtime/executor/Session.h"
#include "runtime/train/Scores.h"

namespace hlx::train {

/// The inputs of a plan that data fills. An empty one, such as the past of an ONNX export, needs none.
std::vector<data::BatchInput> batchInputsOf(const PlanFile &plan);

/// Whether the plan has the input, and the session's entries read it.
bool isInputUsed(const Session &session, std::string_view name);

/// Host memory for a dataset to fill.
struct HostBatch {
  explicit HostBatch(std::vector<data::BatchInput> batchInputs);
  HostBatch(const HostBatch &) = delete;

  std::vector<data::BatchInput> inputs;
  std::vector<std::span<std::byte>> batch;

private:
  std::vector<std::vector<std::byte>> memory;
};

/// A recorded step that uploads one batch with its settings and random key, and reads its scores back.
class BatchStep {
public:
  /// The inputs and the scores are added to `options`.
  static Result<BatchStep> record(Session &session, StepOptions options);

  Step step;
  /// In the order of batchInputsOf.
  std::vector<std::span<std::byte>> batch;
  std::span<float> settings;
  std::span<int32_t> randomKey;

  /// Valid after step.wait().
  Scores scores() const;

private:
  bool hasAccuracy = false, hasRewardMargin = false;
  /// Takes what is written to inputs that the program does not use.
  std::shared_ptr<std::vector<std::byte>> unused;
};

} // namespace hlx::train
