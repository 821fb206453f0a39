#include "runtime/train/Saver.h"

#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"
#include "runtime/train/Outputs.h"

namespace hlx::train {

Saver::Saver(const Options &options, Run &run) : options(options), run(run), file(options.checkpointFile) {
  if (run.saves && !options.resumeFile.empty() && !file.empty() && isSameFile(options.resumeFile, file))
    savedStep = run.state.position.step;
}

Status Saver::write(const std::string &path, RunState state) const {
  // A run that has reached its end goes on, when resumed, to the end that the plan or new flags give.
  if (state.position.step >= run.lastStep && !state.isValidationDue) {
    state.flags.erase("steps");
    state.flags.erase("epochs");
  }
  return saveCheckpoint(path, *run.trainer, state);
}

Status Saver::save() {
  if (file.empty())
    return saveUnderNewName();
  HLX_TRY(write(file, run.state));
  savedStep = run.state.position.step;
  return {};
}

Status Saver::saveUnderNewName() {
  HLX_ASSIGN(std::string stem, chooseCheckpointStem(options.planFile));
  HLX_ASSIGN(std::string claimed, claimCheckpointPath(stem));
  if (Status status = write(claimed, run.state); !status.ok()) {
    std::remove(claimed.c_str());
    return status;
  }
  file = claimed;
  savedStep = run.state.position.step;
  return {};
}

Status Saver::saveAnywhere() {
  const Status saved = save();
  // describeLastSave tells whether this helped.
  if (!saved.ok() && !file.empty())
    (void)saveUnderNewName();
  return saved;
}

std::string Saver::describeLastSave() const {
  if (!savedStep)
    return "";
  return *savedStep == run.state.position.step ? joined("; step ", *savedStep, " is saved in ", inQuotes(file))
                                               : joined("; ", inQuotes(file), " still holds step ", *savedStep);
}

} // namespace hlx::train
