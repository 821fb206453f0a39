#include "tools/hlx-run/Train.h"

#include "runtime/support/Text.h"
#include "runtime/train/Train.h"
#include "tools/hlx-run/DataFlags.h"

#include <CLI/CLI.hpp>

#include <charconv>

namespace hlx {
namespace {

struct TrainFlags {
  train::Options options;
  bool withoutMpi = false;
};

/// The shortest text that reads back as the same number.
std::string exactText(double value) {
  char text[32];
  return {text, std::to_chars(std::begin(text), std::end(text), value).ptr};
}

Status runTraining(const CommonOptions &common, TrainFlags flags) {
  train::Options &options = flags.options;
  options.planFile = common.plan;
  options.session = {.device = common.device, .target = common.target, .weightsFile = common.weights};
  options.flags.insert(common.dataFlags.begin(), common.dataFlags.end());
  if (common.seed)
    options.flags["seed"] = joined(*common.seed);
  if (common.dropout)
    options.flags["dropout"] = exactText(*common.dropout);

  mpi::ProcessGroup group;
  if (!flags.withoutMpi) {
    HLX_ASSIGN(group, mpi::ProcessGroup::joinIfLaunched());
  }
  Result<std::string> closingLines = train::train(options, group);
  if (!closingLines.ok() && group.usesMpi()) {
    std::fprintf(stderr, "hlx-run: error: rank %u: %s\n", group.rank(), closingLines.status().message().c_str());
    group.abort(1);
  }
  HLX_TRY(closingLines.status());
  group.leave();
  // The result is the checkpoint, so a terminal that has closed does not make the run a failure.
  if (Status printed = printResult(*closingLines); !printed.ok())
    std::fprintf(stderr, "hlx-run: warning: %s\n%s", printed.message().c_str(), closingLines->c_str());
  return {};
}

} // namespace

Mode addTrainMode(CLI::App &app) {
  auto flags = std::make_shared<TrainFlags>();
  train::Options &options = flags->options;
  app.option_defaults()->group("Training");
  CLI::Option *mode = app.add_flag("--train", "Train the model");
  // Unlike needs(), a check does not repeat itself on every line of the help.
  auto own = [mode](CLI::Option *option) {
    return option->check([mode](const std::string &) { return std::string(mode->count() ? "" : "it needs --train"); });
  };
  auto addFile = [&](const char *name, std::string &path, const char *help) {
    // An unset shell variable must not turn into a run that saves nothing.
    auto isNamed = [](const std::string &text) { return std::string(text.empty() ? "the file name is empty" : ""); };
    return own(app.add_option(name, path, help)->type_name("FILE")->check(isNamed));
  };

  for (const train::RecipeFlag &flag : train::recipeFlags())
    // Other modes share these, so they come in CommonOptions.
    if (!flag.isAboutData && flag.name != std::string_view("seed") && flag.name != std::string_view("dropout"))
      own(addRecipeFlag(app, flag, options.flags));
  for (const auto &[first, second] : train::kRivalFlags)
    app.get_option(joined("--", first))->excludes(joined("--", second));

  CLI::Option *checkpoint =
      addFile("--checkpoint", options.checkpointFile, "Where to save the run; otherwise PLAN.runN.safetensors");
  own(app.add_flag("--no-checkpoint", options.discardsResult, "Save nothing, as when timing a run"))
      ->excludes(checkpoint)
      ->excludes("--checkpoint-every");
  addFile("--best-checkpoint", options.bestCheckpointFile, "Where to keep the state of the best validation loss");
  addFile("--resume", options.resumeFile, "Continue from a checkpoint, with its flags unless they are given anew");
  addFile("--metrics", options.metricsFile, "Write one JSON object a step");
  addFile("--loss-curve", options.curveFile, "Draw the losses as an SVG");
  own(app.add_option("--log-every", options.logEvery, "Steps between log lines; otherwise ten seconds in a pipe"))
      ->type_name("N");
  own(app.add_flag("--no-mpi", flags->withoutMpi, "Train alone, although a launcher started several processes"));
  return {mode, [flags](const CommonOptions &common) { return runTraining(common, *flags); }};
}

} // namespace hlx
