#include "runtime/support/Lists.h"
#include "runtime/support/MappedFiles.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "tools/hlx-run/Autotune.h"
#include "tools/hlx-run/Bench.h"
#include "tools/hlx-run/DataFlags.h"
#include "tools/hlx-run/Evaluate.h"
#include "tools/hlx-run/GenerationFlags.h"
#include "tools/hlx-run/Info.h"
#include "tools/hlx-run/KernelStatistics.h"
#include "tools/hlx-run/Mode.h"
#include "tools/hlx-run/SelfTest.h"
#include "tools/hlx-run/SingleBatch.h"
#include "tools/hlx-run/Train.h"

#include <CLI/CLI.hpp>

namespace hlx {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

constexpr const char *kExamples = R"(Examples:
  hlx-run plan.hlx --train --data corpus.txt --checkpoint run.safetensors
  hlx-run plan.hlx --weights run.safetensors --generate "ROMEO:"
  hlx-run plan.hlx --weights run.safetensors --chat
  hlx-run plan.hlx --weights run.safetensors --eval --data test.jsonl
  hlx-run plan.hlx --input batch.safetensors --output results.safetensors --grads
  hlx-run plan.hlx --bench --trace step.json
  hlx-run plan.hlx --info
  hlx-run --list-devices)";

/// Leaves out each option's "Needs" and "Excludes", which the groups already tell.
struct PlainHelp : CLI::Formatter {
  std::string make_option_opts(const CLI::Option *option) const override {
    return option->get_items_expected_max() && !option->get_positional() ? " " + option->get_type_name() : "";
  }
};

/// Unlike CLI::Range, refuses NaN.
CLI::Validator halfOpenRange(double least, double limit) {
  auto check = [=](const std::string &text) {
    double value = 0;
    bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value < limit;
    return fits ? std::string() : joined(inQuotes(text), " is not a number from ", least, " to below ", limit);
  };
  return {check, ""};
}

void addCommonOptions(CLI::App &app, CommonOptions &options) {
  app.add_option("PLAN", options.plan, "A plan from hlxc");
  app.add_option("--device", options.device, "A device's number in --list-devices (default: a GPU)")->type_name("N");
  app.add_option("--target", options.target, "One of the plan's targets (default: the fastest that runs)")
      ->type_name("NAME");
  app.add_option("--weights", options.weights, "Weights or a checkpoint, in place of the plan's")->type_name("FILE");
  app.add_option("--seed", options.seed, "Seeds drawn weights, shuffling, dropout and sampling")->type_name("N");
  app.add_option("--dropout", options.dropout, "The dropout rate of --train and --bench")
      ->type_name("X")
      ->check(halfOpenRange(0, 1));
  app.add_flag("--json", options.json, "Print the result as JSON");
}

Mode addSingleBatchMode(CLI::App &app, SingleBatchOptions &options) {
  app.option_defaults()->group("One batch");
  app.add_option("--input", options.input, "A safetensors file of the model's inputs")->type_name("FILE");
  CLI::Option *flag =
      app.add_option("--output", options.output, "Run the model on --input, and write its outputs")->type_name("FILE");
  app.add_flag("--grads", options.grads, "Also write the loss and each trainable weight's gradient")->needs(flag);
  return {flag, [&options](const CommonOptions &common) { return runSingleBatch(common, options); }};
}

Mode addBenchMode(CLI::App &app, const std::string &input) {
  app.option_defaults()->group("Timing");
  auto options = std::make_shared<bench::Options>();
  auto trace = std::make_shared<std::string>();
  CLI::Option *flag = app.add_flag("--bench", "Time a step and its kernels, on --input or on random inputs");
  app.add_option("--entry", options->entries, "Time these entry points instead, separated by commas")
      ->type_name("LIST")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(flag);
  app.add_option("--seconds", options->seconds, "How long to time steps (default: 2)")
      ->type_name("X")
      ->check(halfOpenRange(0, 86400))
      ->needs(flag);
  app.add_option("--trace", *trace, "Write a Chrome trace of one step")->type_name("FILE")->needs(flag);
  return {flag, [=, &input](const CommonOptions &common) { return runBench(common, *options, input, *trace); }};
}

/// Throws CLI::ParseError unless the command line names one mode, and only options that it heeds.
const Mode &pickMode(const CLI::App &app, const std::vector<Mode> &modes) {
  auto isGiven = [](const Mode &mode) { return mode.flag->count() > 0; };
  if (std::ranges::count_if(modes, isGiven) != 1)
    throw CLI::ValidationError("give exactly one of " +
                               commaSeparated(modes, [](const Mode &mode) { return mode.flag->get_name(); }));
  const Mode &mode = *std::ranges::find_if(modes, isGiven);
  std::string name = mode.flag->get_name();
  const std::pair<const char *, std::vector<std::string>> restricted[] = {
      {"--input", {"--output", "--bench"}},
      {"--dropout", {"--train", "--bench"}},
      {"--json",
       {"--info", "--show-data", "--bench", "--generate", "--chat", "--eval", "--predict", "--list-devices",
        "--kernel-statistics"}},
  };
  for (const auto &[option, allowed] : restricted)
    if (app.count(option) && !std::ranges::count(allowed, name))
      throw CLI::ValidationError(joined(option, " does not go with ", name));
  if (!app.count("PLAN") && name != "--list-devices")
    throw CLI::ValidationError(name + " needs a plan");
  // An unset shell variable must not turn into a default.
  for (const char *option : {"--weights", "--input", "--target", "--trace", "--device", "--seed"})
    if (app.count(option) && app.get_option(option)->results().back().empty())
      throw CLI::ValidationError(joined(option, " is empty"));
  return mode;
}

int fail(int exitStatus, std::string_view message) {
  std::fprintf(stderr, "hlx-run: error: %.*s\n", int(message.size()), message.data());
  return exitStatus;
}

int run(int argc, char **argv) {
  CLI::App app("Runs a plan from hlxc on a Vulkan device.", "hlx-run");
  app.set_version_flag("--version", "hlx-run " HLX_VERSION);
  app.footer(kExamples);
  app.formatter(std::make_shared<PlainHelp>());
  app.get_formatter()->right_column_width(88);
  app.get_formatter()->enable_footer_formatting(false);
  CommonOptions common;
  SingleBatchOptions singleBatch;
  addCommonOptions(app, common);
  std::vector<Mode> modes = {
      {app.add_flag("--info", "Describe the plan"), printPlanInfo},
      {app.add_flag("--list-devices", "Describe the Vulkan devices"), printDevices},
      {app.add_flag("--self-test", "Check the kernels of the plan's target on the device"), printSelfTest},
      {app.add_flag("--kernel-statistics", "Print the registers and spills that the driver gives each kernel"),
       printKernelStatistics},
      addDataFlagsAndMode(app, common),
      {app.add_flag("--eval", "Score the model on --data: loss, perplexity and accuracy")->group("Data"),
       runEvaluation},
      addTrainMode(app),
      addSingleBatchMode(app, singleBatch),
      addBenchMode(app, singleBatch.input),
      {app.add_flag("--autotune", "Time the variants of each kernel, and keep the fastest for later runs"),
       runAutotune},
  };
  std::ranges::copy(addGenerationModes(app), std::back_inserter(modes));

  try {
    app.parse(argc, argv);
    Status status = pickMode(app, modes).run(common);
    return status.ok() ? 0 : fail(kFailure, status.message());
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return fail(kWrongUsage, printable(error.what()) + "; see hlx-run --help");
  }
}

} // namespace
} // namespace hlx

int main(int argc, char **argv) {
  hlx::reserveStandardStreams();
  hlx::ignoreWriteSignals();
  hlx::catchTruncatedFiles("hlx-run");
  try {
    return hlx::run(argc, argv);
  } catch (const std::bad_alloc &) {
    return hlx::fail(hlx::kFailure, "out of host memory");
  } catch (const std::exception &error) {
    return hlx::fail(hlx::kFailure, error.what());
  }
}
