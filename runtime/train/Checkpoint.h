#pragma once

#include "runtime/tensor/Safetensors.h"
#include "runtime/train/Trainer.h"

namespace hlx::train {

struct BestValidation {
  double loss;
  uint64_t step;
};

/// What a checkpoint holds besides tensors. Random numbers follow from the seed and the position, and have no state.
struct RunState {
  Position position;
  /// Always with the seed.
  Flags flags;
  /// The examples of an epoch, to notice other data.
  uint64_t epochSize = 0;
  std::optional<BestValidation> best;
  /// See Validator::checksumOfExamples. Empty without validation, and in a checkpoint from before it was recorded.
  std::string validationChecksum;
  /// Whether the run stopped before it had validated this step, which the resumed run then does first.
  bool isValidationDue = false;
};

class Checkpoint {
public:
  static Result<Checkpoint> open(const std::string &path, const PlanFile &plan);
  /// Fails unless the tensors are whole, and are those that the plan and the recipe's optimizer need.
  Status checkFit(const PlanFile &plan, const Recipe &recipe) const;

  RunState state;
  /// Sets the weights and the optimizer's state.
  Status restore(Session &session) const;

private:
  Status readState();
  Status checkTensors(const PlanFile &plan, const Recipe &recipe) const;
  Status explain(const Status &outcome) const;

  std::string path;
  SafetensorsFile file;
};

/// Replaces the file, unless a value is not finite. Frozen weights are left out where the plan has the same.
Status saveCheckpoint(const std::string &path, Trainer &trainer, const RunState &state);

} // namespace hlx::train
