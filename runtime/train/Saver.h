#pragma once

#include "runtime/train/Run.h"

namespace hlx::train {

/// Writes a run's checkpoints, and knows what the last one holds. The arguments must outlive it.
class Saver {
public:
  Saver(const Options &options, Run &run);

  /// Saves the run as it stands: to --checkpoint, or else under a name that the first save takes for it.
  Status save();
  /// For the last chance. If that file cannot be written, tries a new one as if there were no --checkpoint, but fails
  /// all the same.
  Status saveAnywhere();
  Status write(const std::string &path, RunState state) const;

  const std::string &path() const { return file; }
  /// "; 'run.safetensors' still holds step 9", to follow a failure. Empty if nothing is saved.
  std::string describeLastSave() const;

private:
  Status saveUnderNewName();

  const Options &options;
  Run &run;
  std::string file;
  std::optional<uint64_t> savedStep;
};

} // namespace hlx::train
