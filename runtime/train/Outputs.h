#pragma once

#include "runtime/train/LossCurve.h"
#include "runtime/train/MetricsFile.h"
#include "runtime/train/Train.h"

namespace hlx::train {

/// Refuses, before any work is done, a file that cannot be written or that would replace another file of the run.
Status checkOutputPaths(const Options &options, const Recipe &recipe);

/// Where a run without --checkpoint keeps its result: the first free name PLAN.runN.safetensors, beside the plan or
/// else in the current folder.
Result<std::string> chooseCheckpointPath(const std::string &planFile);

/// The metrics file and the loss curve, as far as they are wanted.
class History {
public:
  Status open(const Options &options, uint64_t resumedStep, std::string title);
  Status add(const StepResult &result);
  Status write();

private:
  void addToCurve(const StepResult &result);

  std::optional<MetricsFile> metrics;
  LossCurve curve;
  std::string curveFile, title;
};

} // namespace hlx::train
