#pragma once

#include "runtime/executor/SessionOptions.h"
#include "runtime/train/Recipe.h"
#include "runtime/train/mpi/ProcessGroup.h"

namespace hlx::train {

/// An empty path is a file that is not wanted.
struct Options {
  std::string planFile;
  /// The entries, the local rank and the seed are the trainer's to set.
  SessionOptions session;
  Flags flags;

  std::string resumeFile;
  /// If empty, a new file beside the plan, unless `discardsResult`.
  std::string checkpointFile;
  bool discardsResult = false;
  /// Holds the state with the lowest validation loss.
  std::string bestCheckpointFile;
  std::string metricsFile;
  std::string curveFile;
  /// Steps between log lines, or zero to go by the clock.
  uint64_t logEvery = 0;
};

/// Trains until the last step or a signal, with progress on standard error. Returns the closing lines, which are
/// empty on all ranks but the leader.
Result<std::string> train(const Options &options, const mpi::ProcessGroup &group);

} // namespace hlx::train
