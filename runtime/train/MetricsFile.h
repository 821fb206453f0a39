#pragma once

#include "runtime/train/StepQueue.h"

#include <cstdio>

namespace hlx::train {

/// One JSON object a step. The file grows by whole lines during the run, so that it can be watched.
class MetricsFile {
public:
  /// Keeps the lines up to `resumedStep` of a file that is there, and passes each to `onKept`.
  static Result<MetricsFile> open(const std::string &path, uint64_t resumedStep,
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
