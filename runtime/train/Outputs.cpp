#include "runtime/train/Outputs.h"

#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"

namespace hlx::train {
namespace {

std::string firstFreePath(const std::string &stem) {
  std::string path;
  for (int run = 1; path.empty() || pathExists(path); ++run)
    path = joined(stem, ".run", run, ".safetensors");
  return path;
}

} // namespace

Status checkOutputPaths(const Options &options, const Recipe &recipe) {
  struct Use {
    const char *flag;
    const std::string &path;
    bool holdsWeights = false;
  };
  const Use outputs[] = {{"--checkpoint", options.checkpointFile, true},
                         {"--best-checkpoint", options.bestCheckpointFile, true},
                         {"--metrics", options.metricsFile},
                         {"--loss-curve", options.curveFile}};
  const Use inputs[] = {{"the plan", options.planFile},
                        {"--data", recipe.dataFile},
                        {"--val-data", recipe.validationFile},
                        {"--resume", options.resumeFile, true},
                        {"--weights", options.session.weightsFile, true}};
  for (const Use &output : outputs) {
    if (output.path.empty())
      continue;
    auto checkApart = [&](const Use &other) {
      return other.path.empty() || !isSameFile(output.path, other.path)
                 ? Status()
                 : Status::error(output.flag, " and ", other.flag, " are the same file, ", inQuotes(output.path));
    };
    for (const Use *earlier = outputs; earlier != &output; ++earlier)
      HLX_TRY(checkApart(*earlier));
    // Newer weights may take the place of those that the run started from.
    for (const Use &input : inputs)
      if (!(input.holdsWeights && output.holdsWeights))
        HLX_TRY(checkApart(input));
    // Opening a pipe just to try it would end its reader.
    if (!isPipe(output.path))
      HLX_TRY(AtomicFile::create(output.path).status());
  }
  return {};
}

Result<std::string> chooseCheckpointStem(const std::string &planFile) {
  const std::string beside = planFile.substr(0, planFile.size() - extensionOf(planFile).size());
  Status failure;
  for (const std::string &stem : {beside, fileNameOf(beside)}) {
    failure = AtomicFile::create(firstFreePath(stem)).status();
    if (failure.ok())
      return stem;
  }
  return Status::error(failure.message(), "; name a place for the result with --checkpoint, or use --no-checkpoint");
}

Result<std::string> claimCheckpointPath(const std::string &stem) {
  for (;;) {
    const std::string path = firstFreePath(stem);
    if (claimPath(path))
      return path;
    // Unless another run was quicker.
    if (!pathExists(path))
      return Status::error("cannot create ", inQuotes(path));
  }
}

Status History::open(const Options &options, const StepResult &resumed, std::string curveTitle) {
  curveFile = options.curveFile;
  title = std::move(curveTitle);
  if (!options.metricsFile.empty()) {
    HLX_ASSIGN(metrics,
               MetricsFile::open(options.metricsFile, resumed, [&](const StepResult &kept) { addToCurve(kept); }));
  }
  return {};
}

void History::addToCurve(const StepResult &result) {
  curve.training.add(result.position.step, result.scores.loss);
  if (result.validation)
    curve.validation.add(result.position.step, result.validation->loss);
}

Status History::add(const StepResult &result) {
  addToCurve(result);
  return metrics ? metrics->add(result) : Status();
}

Status History::write() {
  const Status flushed = metrics ? metrics->flush() : Status();
  const Status drawn = curveFile.empty() ? Status() : writeFile(curveFile, curve.toSvg(title));
  return flushed.ok() ? drawn : flushed;
}

} // namespace hlx::train
