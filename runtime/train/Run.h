#pragma once

#include "runtime/data/DataFiles.h"
#include "runtime/support/MappedFiles.h"
#include "runtime/train/Checkpoint.h"
#include "runtime/train/Console.h"
#include "runtime/train/Train.h"

namespace hlx::train {

/// All that a training loop starts from.
struct Run {
  /// Checks the flags, the output paths and the data before it turns to the device, which is slow to start.
  static Result<Run> prepare(const Options &options, const mpi::ProcessGroup &group, Console &console);

  std::shared_ptr<const PlanFile> plan;
  Recipe recipe;
  RunState state;
  std::unique_ptr<data::Dataset> trainingData, validationData;
  /// The files that the data is read from as the run goes on.
  FileWatch dataFiles;
  std::optional<Trainer> trainer;
  /// Whether this process saves the run.
  bool saves = false;
  /// Whether the flags that choose the validation data are not those of the resumed checkpoint.
  bool hasNewValidationFlags = false;

  uint64_t examplesPerStep = 0;
  uint64_t lastStep = 0;
  uint64_t lastDecayStep = 0;
};

} // namespace hlx::train
