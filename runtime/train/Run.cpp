#include "runtime/train/Run.h"

#include "runtime/plan/PackingProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"
#include "runtime/text/PlanTokenizer.h"
#include "runtime/train/LabelShift.h"
#include "runtime/train/Outputs.h"
#include "runtime/train/StepQueue.h"

namespace hlx::train {
namespace {

/// A run that is given no length takes one epoch, but at least so many steps.
constexpr uint64_t kLeastDefaultSteps = 100;

/// Among a checkpoint's flags if its plan could pack records. It is no flag of the command line.
constexpr const char *kMayPack = "may-pack";

class Preparation {
public:
  Preparation(const Options &options, const mpi::ProcessGroup &group, Console &console)
      : options(options), group(group), console(console) {}

  Result<Run> prepare() && {
    HLX_TRY(openPlan());
    HLX_TRY(resolveRecipe());
    if (group.isLeader())
      HLX_TRY(prepareOutputs());
    HLX_TRY(loadData());
    HLX_TRY(resolveLength());
    HLX_TRY(openSession());
    HLX_TRY(checkRanksAgree());
    resumed.reset();
    // The session has all that it needs from the plan's file.
    run.dataFiles = FileWatch::ofMappedFiles(options.planFile);
    return std::move(run);
  }

private:
  void warn(const std::string &text) { console.print("warning: " + text); }
  bool validates() const { return !run.recipe.validationFile.empty() || run.recipe.validationSplit > 0; }

  Status openPlan() {
    HLX_ASSIGN(run.plan, PlanFile::open(options.planFile));
    if (!run.plan->hasEntry(step::kGradientsEntry) || !run.plan->hasEntry(step::kUpdateEntry))
      return Status::error(inQuotes(options.planFile), " cannot train: it has no loss or nothing trainable; compile it "
                                                       "without --loss none");
    return {};
  }

  Status resolveRecipe() {
    if (!options.resumeFile.empty()) {
      HLX_ASSIGN(resumed, Checkpoint::open(options.resumeFile, *run.plan));
      run.state = resumed->state;
    }
    const Flags stored = std::exchange(run.state.flags, mergeFlags(run.state.flags, options.flags));
    for (const char *name : {"data", "val-data", "val-split", "val-batches"})
      if (auto given = options.flags.find(name); given != options.flags.end())
        run.hasNewValidationFlags |= !stored.contains(name) || stored.at(name) != given->second;
    // A position in the data counts rows, so a run that began without packing goes on without it.
    if (run.plan->findTensor(plan::Role::Input, step::kRecordStarts))
      run.state.flags[resumed && !stored.contains(kMayPack) ? "no-packing" : kMayPack];
    HLX_ASSIGN(run.recipe, Recipe::from(run.plan->table().training(), run.state.flags));
    HLX_TRY(run.recipe.checkOptimizer(*run.plan));
    if (resumed)
      HLX_TRY(resumed->checkFit(*run.plan, run.recipe));
    if (options.flags.contains("dpo-beta") && run.plan->table().loss() != plan::Loss::Dpo)
      return Status::error("--dpo-beta needs a plan that was compiled with --loss dpo");
    run.state.flags["seed"] = joined(run.recipe.seed);
    if (!options.bestCheckpointFile.empty() && !validates())
      return Status::error("--best-checkpoint needs a validation loss; add --val-data or --val-split");
    return {};
  }

  Status prepareOutputs() {
    HLX_TRY(checkOutputPaths(options, run.recipe));
    run.saves = !options.discardsResult;
    if (run.saves && options.checkpointFile.empty())
      HLX_TRY(chooseCheckpointStem(options.planFile).status());
    else if (!resumed && isRegularFile(options.checkpointFile))
      warn(joined(inQuotes(options.checkpointFile), " will be replaced by a new run; to continue it, use --resume"));
    return {};
  }

  Result<bool> wantsShiftedLabels() {
    if (shiftsLabels)
      return *shiftsLabels;
    shiftsLabels = true;
    if (run.plan->table().loss() == plan::Loss::Model) {
      HLX_TRY(openSession());
      HLX_ASSIGN(bool shiftsItself, modelShiftsLabels(*run.trainer, StepQueue::lossEntry(*run.plan), notify));
      shiftsLabels = !shiftsItself;
    } else if (!run.plan->table().causal()) {
      warn("the model is not known to be causal, so it may see the next token, which text trains it to predict");
    }
    return *shiftsLabels;
  }

  Status loadData() {
    const Recipe &recipe = run.recipe;
    if (!run.state.flags.contains("data") && !pathExists(recipe.dataFile))
      return Status::error("there is no ", inQuotes(recipe.dataFile), "; name the training data with --data");
    HLX_ASSIGN(PlanTokenizer tokenizer, loadTokenizer(*run.plan));
    HLX_ASSIGN(std::optional<ClassifierFormat> classifier, loadClassifierFormat(*run.plan));
    const data::DataConsumer consumer{.inputs = batchInputsOf(*run.plan),
                                      .tokenizer = tokenizer,
                                      .options = recipe.data,
                                      .wantsShiftedLabels = [this] { return wantsShiftedLabels(); },
                                      .notify = notify,
                                      .classifier = classifier};

    HLX_ASSIGN(data::LoadedData loaded, data::loadData(recipe.dataFile, recipe.validationSplit, consumer));
    if (!recipe.validationFile.empty()) {
      HLX_ASSIGN(data::LoadedData second, data::loadData(recipe.validationFile, 0, consumer));
      loaded.heldOut = std::move(second.main);
      loaded.heldOutDescription = joined(second.mainDescription, " of ", inQuotes(recipe.validationFile));
    }
    console.print(joined("data: ", loaded.mainDescription, " of ", inQuotes(recipe.dataFile),
                         loaded.heldOut ? ", and for validation " + loaded.heldOutDescription : ""));
    run.trainingData = std::move(loaded.main);
    run.validationData = std::move(loaded.heldOut);

    if (resumed && run.state.epochSize != run.trainingData->size()) {
      warn(joined("an epoch has ", describeCount(run.trainingData->size()), " examples, but had ",
                  describeCount(run.state.epochSize), " when the checkpoint was saved, so the data has changed"));
      run.state.best.reset();
    }
    run.state.epochSize = run.trainingData->size();
    run.examplesPerStep = data::batchRows(consumer.inputs) * recipe.accumulation * group.size();
    return {};
  }

  /// Counts from the resumed position, since earlier steps may have had another size.
  std::optional<uint64_t> lastStepOf(const Recipe::Length &length) const {
    if (!length.epochs)
      return length.steps;
    const Position &from = run.state.position;
    uint64_t examples = 0;
    if (__builtin_mul_overflow(*length.epochs, run.state.epochSize, &examples))
      return UINT64_MAX;
    if (examples > from.examples)
      return from.step + (examples - from.examples - 1) / run.examplesPerStep + 1;
    return from.step - std::min(from.step, (from.examples - examples) / run.examplesPerStep);
  }

  Status resolveLength() {
    run.lastStep = lastStepOf(run.recipe.length).value_or(std::max(*lastStepOf({.epochs = 1}), kLeastDefaultSteps));
    if (run.lastStep > kMaxSteps)
      return Status::error("the run would take more than the limit of ", describeCount(kMaxSteps), " steps");
    run.lastDecayStep =
        run.recipe.decaySteps.value_or(std::max(run.lastStep, lastStepOf(run.recipe.plannedLength).value_or(0)));
    if (resumed && run.lastStep <= run.state.position.step) {
      warn(joined("the checkpoint is at step ", run.state.position.step, " and the run ends at step ", run.lastStep,
                  ", so there is nothing to train; raise --steps or --epochs"));
      run.saves &= !options.checkpointFile.empty();
    }
    return {};
  }

  Status openSession() {
    if (run.trainer)
      return {};
    SessionOptions sessionOptions = options.session;
    sessionOptions.entries = {step::kGradientsEntry, run.recipe.updateEntry(), StepQueue::lossEntry(*run.plan)};
    if (validates())
      sessionOptions.entries.emplace_back(step::kEvaluateEntry);
    sessionOptions.localRank = group.localRank();
    sessionOptions.seed = run.recipe.seed;
    HLX_ASSIGN(Session session, Session::open(run.plan, sessionOptions));
    console.print("Running on " + session.describe());
    if (run.recipe.dropout > 0 && !isInputUsed(session, step::kRandomKey))
      warn("the model has no dropout, so the dropout rate has no effect");
    if (resumed)
      HLX_TRY(resumed->restore(session));
    HLX_ASSIGN(run.trainer, Trainer::create(session, run.recipe));
    return {};
  }

  Status checkRanksAgree() const {
    std::string model;
    for (const plan::Tensor *tensor : *run.plan->table().tensors())
      model +=
          joined(nameOf(*tensor), describeShape(shapeOf(*tensor)), tensor->data() ? tensor->data()->checksum() : 0);
    const Recipe &recipe = run.recipe;
    const std::pair<const char *, std::string> facts[] = {
        {"plan", model},
        {"target; choose one with --target", run.trainer->session.program().target()->str()},
        {"checkpoint",
         joined(run.state.position.step, " ", run.state.position.examples, " ", run.state.isValidationDue)},
        {"data", joined(run.state.epochSize, " ", run.validationData ? run.validationData->size() : 0)},
        {"flags", joined(recipe.describe(run.lastDecayStep), " ", run.lastStep, " ", recipe.accumulation, " ",
                         recipe.validateEvery, " ", recipe.validationBatches)}};
    for (const auto &[what, fact] : facts) {
      HLX_ASSIGN(bool agrees, group.agrees(fact));
      if (!agrees)
        return Status::error("the ranks do not all have the same ", what);
    }
    return {};
  }

  const Options &options;
  const mpi::ProcessGroup &group;
  Console &console;
  const data::Notify notify = [this](const std::string &note) { console.print(note); };
  Run run;
  std::optional<Checkpoint> resumed;
  std::optional<bool> shiftsLabels;
};

} // namespace

Result<Run> Run::prepare(const Options &options, const mpi::ProcessGroup &group, Console &console) {
  return Preparation(options, group, console).prepare();
}

} // namespace hlx::train
