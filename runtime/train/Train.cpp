#include "runtime/train/Train.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/Paths.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/train/Outputs.h"
#include "runtime/train/Run.h"
#include "runtime/train/Validator.h"

#include <algorithm>
#include <cmath>

namespace hlx::train {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kDefaultCheckpointInterval = std::chrono::minutes(10);
/// By default a run validates ten times, and at least this often.
constexpr uint64_t kLongestValidationInterval = 1000;
/// Lowering the loss scale from its highest to its lowest takes fewer steps than this.
constexpr uint64_t kMaxSkipsInARow = 64;

class Loop {
public:
  Loop(const Options &options, const mpi::ProcessGroup &group, Console &console, Run &run, StepQueue &queue)
      : options(options), group(group), console(console), run(run), queue(queue), position(run.state.position) {}

  Result<std::string> train() {
    HLX_TRY(start());
    Status status = trainToEnd();
    if (status.ok())
      status = save(run.checkpointFile);
    if (status.ok() && group.size() > 1)
      status = compareRanks();
    if (!status.ok()) {
      // What was measured helps to find the cause, and a second failure adds nothing to the first.
      (void)history.write();
      return Status::error(status.message(),
                           savedStep ? joined("; ", inQuotes(run.checkpointFile), " still holds step ", *savedStep)
                                     : "");
    }
    HLX_TRY(history.write());
    return group.isLeader() ? closingLines() : "";
  }

private:
  Status start() {
    const Recipe &recipe = run.recipe;
    if (run.validationData) {
      HLX_ASSIGN(Validator created,
                 Validator::create(*run.session, *run.validationData, recipe.validationBatches, group));
      validator.emplace(std::move(created));
      if (validator->exampleCount() < run.validationData->size())
        console.print(joined("validation takes ", describeCount(validator->exampleCount()), " of its ",
                             describeCount(run.validationData->size()), " examples; --val-batches 0 takes all"));
    }
    if (group.isLeader())
      HLX_TRY(history.open(options, position.step, fileNameOf(options.planFile)));

    console.print(joined("training: ", position.step > 0 ? joined("from step ", position.step, " to ") : "to ", "step ",
                         run.lastStep, ", ", describeCount(run.examplesPerStep), " examples a step",
                         group.usesMpi() ? joined(" on ", group.size(), " ranks") : "", ", ",
                         recipe.describe(run.lastDecayStep)));
    console.start(position, run.lastStep, run.state.epochSize, run.examplesPerStep);
    if (!options.resumeFile.empty() && !run.checkpointFile.empty() &&
        isSameFile(options.resumeFile, run.checkpointFile))
      savedStep = position.step;
    catchStopSignals();
    startTime = lastSaveTime = Clock::now();
    return {};
  }

  Status trainToEnd() {
    while (position.step < run.lastStep && !wasStopped) {
      Status status = queue.submit(position, run.recipe.learningRateAt(position.step + 1, run.lastDecayStep));
      if (!status.ok())
        return rescue(status);
      HLX_ASSIGN(wasStopped, isStopRequestedAnywhere());
      if (wasStopped)
        console.print(joined("stopping after step ", position.step, "; another Ctrl-C ends the run without saving"));
      const bool validates = isValidationDue(), saves = isCheckpointDue();
      if (validates || saves || wasStopped || position.step == run.lastStep)
        HLX_TRY(queue.drain());
      HLX_TRY(checkFinished());
      if (validates)
        HLX_TRY(validate(queue.finished.back()));
      if (Status written = reportFinished(); !written.ok())
        return rescue(written);
      if (saves) {
        HLX_TRY(history.write());
        HLX_TRY(save(run.checkpointFile));
      }
    }
    return {};
  }

  /// Saves the work so far after a failure that leaves the weights sound, such as a bad token deep in a large file.
  Status rescue(const Status &failure) {
    // Under MPI the others may be in the middle of a step.
    if (!group.usesMpi() && total.steps > 0 && queue.drain().ok() && checkFinished().ok())
      (void)write(run.checkpointFile);
    return failure;
  }

  Result<bool> isStopRequestedAnywhere() const {
    double requests = stopRequested();
    HLX_TRY(group.sum(std::span(&requests, 1)));
    return requests > 0;
  }

  bool isValidationDue() const {
    const uint64_t interval = run.recipe.validateEvery > 0
                                  ? run.recipe.validateEvery
                                  : std::clamp<uint64_t>(run.lastStep / 10, 1, kLongestValidationInterval);
    return validator && !wasStopped && (position.step % interval == 0 || position.step == run.lastStep);
  }

  /// The end of the run is saved anyway.
  bool isCheckpointDue() const {
    if (run.checkpointFile.empty() || wasStopped || position.step == run.lastStep)
      return false;
    if (run.recipe.checkpointEvery > 0)
      return position.step % run.recipe.checkpointEvery == 0;
    return Clock::now() - lastSaveTime >= kDefaultCheckpointInterval;
  }

  Status checkFinished() {
    for (size_t i = 0; i < queue.finished.size(); ++i) {
      const StepResult result = queue.finished[i];
      skipsInARow = result.skipped ? skipsInARow + 1 : 0;
      if (std::isfinite(result.loss) && skipsInARow < kMaxSkipsInARow)
        continue;
      queue.finished.resize(i);
      (void)reportFinished();
      if (!std::isfinite(result.loss))
        return divergence(joined("the loss is not finite at step ", result.position.step));
      return divergence(
          joined("the gradients are not finite in the ", skipsInARow, " steps up to ", result.position.step));
    }
    return {};
  }

  Status divergence(const std::string &what) const {
    const bool hasNarrowRange = run.session->program().initial_loss_scale() > 1;
    return Status::error(what, "; try a lower --lr, --clip 1",
                         hasNarrowRange ? " or --target portable" : " or --warmup");
  }

  Status reportFinished() {
    Status written;
    for (const StepResult &result : queue.finished) {
      total.add(result);
      lastResult = result;
      skippedSteps += result.skipped;
      if (result.skipped && !result.lossScale)
        console.print(joined("warning: step ", result.position.step, " is skipped: its gradients are not finite"));
      console.show(result);
      if (written.ok())
        written = history.add(result);
    }
    queue.finished.clear();
    return written;
  }

  Status validate(StepResult &result) {
    HLX_ASSIGN(double loss, validator->measure());
    result.validationLoss = loss;
    if (!std::isfinite(loss)) {
      (void)reportFinished();
      return divergence(joined("the validation loss is not finite at step ", position.step));
    }
    if (run.state.best && run.state.best->loss <= loss)
      return {};
    run.state.best = {loss, position.step};
    return group.isLeader() ? write(options.bestCheckpointFile) : Status();
  }

  /// The losses so far were measured before their updates, so only one more tells that the weights are still good.
  Status save(const std::string &path) {
    if (path.empty())
      return {};
    HLX_ASSIGN(double loss, queue.previewLoss(position));
    if (!std::isfinite(loss))
      return divergence(joined("the loss is not finite after step ", position.step));
    return write(path);
  }

  Status write(const std::string &path) {
    if (path.empty())
      return {};
    RunState state = run.state;
    // A run that has reached its end goes on, when resumed, to the end that the plan or new flags give.
    if (position.step >= run.lastStep) {
      state.flags.erase("steps");
      state.flags.erase("epochs");
    }
    HLX_TRY(saveCheckpoint(path, *run.session, state));
    if (path == run.checkpointFile) {
      savedStep = position.step;
      lastSaveTime = Clock::now();
    }
    return {};
  }

  /// Each rank updates its own copy. Devices or drivers that round differently would let the copies drift apart.
  Status compareRanks() {
    std::string checksums;
    for (const plan::Tensor *tensor : run.plan->tensors(plan::Role::Parameter)) {
      HLX_ASSIGN(HostTensor value, run.session->get(plan::Role::Parameter, nameOf(*tensor)));
      checksums += joined(checksum(value.data.bytes), " ");
    }
    HLX_ASSIGN(haveSameWeights, group.agrees(checksums));
    return {};
  }

  std::string closingLines() const {
    const double seconds = std::chrono::duration<double>(Clock::now() - startTime).count();
    std::string text = joined(position.step < run.lastStep ? "stopped" : "finished", " at step ", position.step);
    if (total.steps > 0)
      text += joined(" in ", describeDuration(seconds), ", ", total.describeSpeed(),
                     formatted(": loss %.4f", lastResult.loss));
    if (lastResult.validationLoss)
      text += formatted(", validation loss %.4f", *lastResult.validationLoss);
    if (run.state.best)
      text += joined(formatted(", best validation loss %.4f", run.state.best->loss), " at step ", run.state.best->step);
    if (skippedSteps > 0)
      text += joined(", ", skippedSteps, " of ", total.steps, " steps skipped on overflow");
    text += '\n';
    if (group.usesMpi() && total.steps > 0)
      text += joined("gradient exchange: ", queue.describeExchange(),
                     formatted(", %.2f ms in MPI of a %.2f ms step\n", total.exchangeSeconds / total.steps * 1000,
                               total.seconds / total.steps * 1000));
    if (group.size() > 1)
      text += haveSameWeights ? joined("the weights of all ", group.size(), " ranks have the same bits\n")
                              : "warning: the weights of the ranks have drifted apart; use alike devices and drivers\n";
    if (!run.checkpointFile.empty())
      text += joined("saved ", printable(run.checkpointFile), " for --weights and --resume\n");
    return text;
  }

  const Options &options;
  const mpi::ProcessGroup &group;
  Console &console;
  Run &run;
  StepQueue &queue;
  /// After the last step that was submitted.
  Position &position;
  std::optional<Validator> validator;
  History history;

  Clock::time_point startTime, lastSaveTime;
  std::optional<uint64_t> savedStep;
  Tally total;
  StepResult lastResult;
  uint64_t skippedSteps = 0, skipsInARow = 0;
  bool wasStopped = false, haveSameWeights = true;
};

} // namespace

Result<std::string> train(const Options &options, const mpi::ProcessGroup &group) {
  Console console(!group.isLeader(), options.logEvery);
  HLX_ASSIGN(Run run, Run::prepare(options, group, console));
  HLX_ASSIGN(StepQueue queue, StepQueue::create(*run.session, run.recipe, *run.trainingData, group));
  return Loop(options, group, console, run, queue).train();
}

} // namespace hlx::train
