#include "runtime/train/Train.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Signals.h"
#include "runtime/support/Text.h"
#include "runtime/train/Outputs.h"
#include "runtime/train/Run.h"
#include "runtime/train/Saver.h"
#include "runtime/train/StepQueue.h"
#include "runtime/train/Validator.h"

#include <algorithm>
#include <cmath>

namespace hlx::train {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kDefaultCheckpointInterval = std::chrono::minutes(10);
/// By default a run validates ten times, and at least this often.
constexpr uint64_t kLongestValidationInterval = 1000;

/// Tells two kinds of failure apart. One that is returned leaves no weights worth saving: the run has diverged, or the
/// device is lost. After any other, a setback, all ranks stop at the same step and the run is saved.
class Loop {
public:
  Loop(const Options &options, const mpi::ProcessGroup &group, Console &console, Run &run, StepQueue &queue)
      : options(options), group(group), console(console), run(run), queue(queue), position(run.state.position),
        saver(options, run) {}

  Result<std::string> train() {
    HLX_TRY(start());
    Status status = trainToEnd();
    if (status.ok() && (setback.ok() || total.steps > 0))
      status = saveResult();
    // This also keeps a rank with a setback from ending the job before the leader has saved.
    if (status.ok() && group.size() > 1)
      status = compareRanks();
    noteSetback(history.write());
    if (status.ok() && setback.ok())
      return group.isLeader() ? closingLines() : "";

    std::string causes = setback.ok() ? status.message() : setback.message();
    if (!status.ok() && status.message() != causes)
      causes += "; " + status.message();
    return Status::error(causes, saver.describeLastSave());
  }

private:
  Status start() {
    const Recipe &recipe = run.recipe;
    HLX_TRY(createValidator());
    StepResult resumed{.position = position};
    if (run.state.isValidationDue) {
      HLX_TRY(validate(resumed));
      console.print(joined("step ", position.step, "  validation ", resumed.validation->describeMean()));
    }
    if (group.isLeader())
      HLX_TRY(history.open(options, resumed, fileNameOf(options.planFile)));

    console.print(joined("training: ", position.step > 0 ? joined("from step ", position.step, " to ") : "to ", "step ",
                         run.lastStep, ", ", describeCount(run.examplesPerStep), " examples a step",
                         group.usesMpi() ? joined(" on ", group.size(), " ranks") : "", ", ",
                         recipe.describe(run.lastDecayStep)));
    console.start(position, run.lastStep, run.state.epochSize, run.examplesPerStep);
    catchStopSignals();
    startTime = lastSaveTime = Clock::now();
    return {};
  }

  Status createValidator() {
    RunState &state = run.state;
    std::string checksum;
    if (run.validationData) {
      HLX_ASSIGN(Validator created, Validator::create(*run.trainer, *run.validationData, run.dataFiles,
                                                      run.recipe.validationBatches, group));
      validator.emplace(std::move(created));
      HLX_ASSIGN(checksum, validator->checksumOfExamples());
      if (validator->exampleCount() < run.validationData->size())
        console.print(joined("validation takes ", describeCount(validator->exampleCount()), " of its ",
                             describeCount(run.validationData->size()), " examples; --val-batches 0 takes all"));
    }
    const bool isOtherData =
        state.validationChecksum.empty() ? run.hasNewValidationFlags : state.validationChecksum != checksum;
    if (state.best && isOtherData) {
      console.print("warning: the validation data has changed, so the search for the best loss starts anew");
      state.best.reset();
    }
    state.validationChecksum = checksum;
    state.isValidationDue &= validator.has_value();
    return {};
  }

  void noteSetback(const Status &status) {
    if (setback.ok())
      setback = status;
  }

  Status trainToEnd() {
    while (position.step < run.lastStep && !isStopping) {
      HLX_TRY(queue.submit(position, run.recipe.learningRateAt(position.step + 1, run.lastDecayStep)));
      noteSetback(queue.dataFailure);
      HLX_TRY(decideWhetherToStop());
      const bool validates = run.state.isValidationDue = queue.dataFailure.ok() && isValidationStep();
      const bool saves = isCheckpointStep();
      if (validates || saves || isStopping || position.step == run.lastStep)
        HLX_TRY(queue.drain());
      noteSetback(queue.refusedBatch);
      HLX_TRY(checkFinished());
      if (validates && !isStopping) {
        noteSetback(validate(queue.finished.back()));
        HLX_TRY(decideWhetherToStop());
      }
      reportFinished();
      if (saves && !isStopping) {
        // The metrics go first, so that after a crash they reach at least as far as the checkpoint.
        noteSetback(history.write());
        HLX_TRY(checkNextLoss());
        noteSetback(saver.save());
        lastSaveTime = Clock::now();
      }
    }
    return {};
  }

  Status decideWhetherToStop() {
    HLX_ASSIGN(isStopping, group.isTrueAnywhere(stopRequested() || !setback.ok()));
    if (isStopping && setback.ok())
      console.print(joined("stopping after step ", position.step, "; another Ctrl-C ends the run without saving"));
    return {};
  }

  bool isValidationStep() const {
    const uint64_t interval = run.recipe.validateEvery > 0
                                  ? run.recipe.validateEvery
                                  : std::clamp<uint64_t>(run.lastStep / 10, 1, kLongestValidationInterval);
    return validator && (position.step % interval == 0 || position.step == run.lastStep);
  }

  /// The end of the run is saved anyway.
  bool isCheckpointStep() const {
    if (!run.saves || position.step == run.lastStep)
      return false;
    if (run.recipe.checkpointEvery > 0)
      return position.step % run.recipe.checkpointEvery == 0;
    return Clock::now() - lastSaveTime >= kDefaultCheckpointInterval;
  }

  Status checkFinished() {
    for (size_t i = 0; i < queue.finished.size(); ++i)
      if (Status status = run.trainer->checkProgress(queue.finished[i]); !status.ok()) {
        queue.finished.resize(i);
        reportFinished();
        return divergence(status.message());
      }
    return {};
  }

  Status divergence(const std::string &what) const {
    const bool hasOwnLoss = run.plan->table().loss() == plan::Loss::Model;
    return Status::error(what, "; try a lower --lr, --clip 1",
                         run.trainer->scalesLoss() ? " or --target portable" : " or --warmup",
                         hasOwnLoss ? ", and look for a batch with no label that the model's own loss counts" : "");
  }

  void reportFinished() {
    for (const StepResult &result : queue.finished) {
      total.add(result);
      lastResult = result;
      skippedSteps += result.skipped;
      if (result.skipped && !result.lossScale)
        console.print(joined("warning: step ", result.position.step, " is skipped: its gradients are not finite"));
      console.show(result);
      noteSetback(history.add(result));
    }
    queue.finished.clear();
  }

  /// The validation stays due if a signal or a failure cuts it short.
  Status validate(StepResult &result) {
    HLX_ASSIGN(result.validation, validator->measure());
    if (!result.validation)
      return {};
    const double loss = result.validation->loss;
    if (!std::isfinite(loss))
      return divergence(joined("the validation loss is not finite at step ", position.step));
    RunState validated = run.state;
    validated.isValidationDue = false;
    if (!validated.best || loss < validated.best->loss) {
      validated.best = {loss, position.step};
      if (group.isLeader() && !options.bestCheckpointFile.empty())
        HLX_TRY(saver.write(options.bestCheckpointFile, validated));
    }
    run.state = std::move(validated);
    return {};
  }

  /// The losses so far were measured before their updates, so only one more tells that the weights are still good.
  /// Where the data cannot give one, the check that each weight is finite has to do.
  Status checkNextLoss() {
    const Result<double> loss = queue.previewLoss(position);
    if (loss.ok() && !std::isfinite(*loss))
      return divergence(joined("the loss is not finite after step ", position.step));
    return {};
  }

  Status saveResult() {
    if (!run.saves)
      return {};
    HLX_TRY(checkNextLoss());
    return saver.saveAnywhere();
  }

  /// Each rank updates its own copy. Devices or drivers that round differently would let the copies drift apart.
  Status compareRanks() {
    std::string checksums;
    for (const plan::Tensor *tensor : run.plan->tensors(plan::Role::Parameter)) {
      // A batch norm's statistics follow each rank's own batches.
      if (!run.plan->findTensor(plan::Role::Gradient, joined(step::kGradientPrefix, nameOf(*tensor))))
        continue;
      HLX_ASSIGN(HostTensor value, run.trainer->session.get(plan::Role::Parameter, nameOf(*tensor)));
      checksums += joined(checksum(value.data.bytes), " ");
    }
    HLX_ASSIGN(haveSameWeights, group.agrees(checksums));
    return {};
  }

  std::string closingLines() const {
    const double seconds = std::chrono::duration<double>(Clock::now() - startTime).count();
    const bool isUnfinished = position.step < run.lastStep || run.state.isValidationDue;
    std::string text = joined(isUnfinished ? "stopped" : "finished", " at step ", position.step);
    if (total.steps > 0)
      text += joined(" in ", describeDuration(seconds), ", ", total.describeSpeed(),
                     formatted(": loss %.4f", lastResult.scores.loss));
    if (lastResult.validation)
      text += formatted(", validation loss %.4f", lastResult.validation->loss);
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
    if (run.saves)
      text += joined("saved ", printable(saver.path()), " for --weights and --resume\n");
    return text;
  }

  const Options &options;
  const mpi::ProcessGroup &group;
  Console &console;
  Run &run;
  StepQueue &queue;
  /// After the last step that was submitted.
  Position &position;
  Saver saver;
  std::optional<Validator> validator;
  History history;

  Clock::time_point startTime, lastSaveTime;
  /// The first.
  Status setback;
  Tally total;
  StepResult lastResult;
  uint64_t skippedSteps = 0;
  bool isStopping = false, haveSameWeights = true;
};

} // namespace

Result<std::string> train(const Options &options, const mpi::ProcessGroup &group) {
  Console console(!group.isLeader(), options.logEvery);
  HLX_ASSIGN(Run run, Run::prepare(options, group, console));
  HLX_ASSIGN(StepQueue queue, StepQueue::create(*run.trainer, *run.trainingData, run.dataFiles, group));
  return Loop(options, group, console, run, queue).train();
}

} // namespace hlx::train
