#pragma once

#include "runtime/support/Status.h"
#include "runtime/train/StepResult.h"

#include <cstdio>
#include <functional>
#include <memory>

namespace hlx::train {

/// One JSON object a step. The file grows by whole lines during the run, so that it can be watched.
class MetricsFile {
public:
  /// Keeps the lines up to the resumed step of a file that is there, and passes each to `onKept`. A validation loss
  /// that was measured only after resuming goes into that step's line.
  static Result<MetricsFile> open(const std::string &path, const StepResult &resumed,
                                  const std::function<void(const StepResult &)> &onKept);

  Status add(const StepResult &result);
  Status flush();

private:
  std::string path;
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file{nullptr, nullptr};
  std::string pending;
  double pendingSeconds = 0;
};

} // namespace hlx::train
