#pragma once

#include "runtime/train/LossCurve.h"
#include "runtime/train/MetricsFile.h"
#include "runtime/train/Train.h"

namespace hlx::train {

/// Refuses, before any work is done, a file that cannot be written or that would replace another file of the run.
Status checkOutputPaths(const Options &options, const Recipe &recipe);

/// A run without --checkpoint keeps its result as PLAN.runN.safetensors, beside the plan or else in the current folder.
/// This gives the PLAN of that name, in the first of the two places that can be written.
Result<std::string> chooseCheckpointStem(const std::string &planFile);
/// Takes the first free N by creating the file, so that no other run can.
Result<std::string> claimCheckpointPath(const std::string &stem);

/// The metrics file and the loss curve, as far as they are wanted.
class History {
public:
  Status open(const Options &options, const StepResult &resumed, std::string title);
  Status add(const StepResult &result);
  Status write();

private:
  void addToCurve(const StepResult &result);

  std::optional<MetricsFile> metrics;
  LossCurve curve;
  std::string curveFile, title;
};

} // namespace hlx::train
