#include "tools/hlx-run/DataFlags.h"

#include "runtime/data/Preview.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Paths.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/train/BatchStep.h"

#include <CLI/CLI.hpp>

namespace hlx {
namespace {

std::vector<std::string> modesThatTake(std::string_view flag) {
  std::vector<std::string> modes = {"--train", "--show-data", "--eval", "--predict"};
  if (flag == "chat-template")
    modes.emplace_back("--chat");
  return modes;
}

Status showData(const CommonOptions &common) {
  HLX_ASSIGN(const std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(const DataRequest request, dataRequestOf(common, *plan));
  using enum data::PreviewStyle;
  const data::PreviewStyle style = common.json                                              ? Json
                                   : isTerminal(stdout) && !environmentVariable("NO_COLOR") ? Colours
                                                                                            : Brackets;
  return data::previewData(request.path, request.consumer, style, printResult);
}

} // namespace

CLI::Option *addRecipeFlag(CLI::App &app, const train::RecipeFlag &flag, train::Flags &given) {
  const std::string name = joined("--", flag.name);
  if (!flag.placeholder)
    return app.add_flag_callback(name, [&flag, &given] { given[flag.name]; }, flag.help);
  auto take = [name, &flag, &given](const std::string &value) {
    train::Recipe scratch;
    if (Status status = flag.apply(value, scratch); !status.ok())
      throw CLI::ValidationError(joined(name, " takes ", status.message(), ", not ", inQuotes(value)));
    given[flag.name] = value;
  };
  return app.add_option_function<std::string>(name, take, flag.help)->type_name(flag.placeholder);
}

Mode addDataFlagsAndMode(CLI::App &app, CommonOptions &common) {
  app.option_defaults()->group("Data");
  for (const train::RecipeFlag &flag : train::recipeFlags()) {
    if (!flag.isAboutData)
      continue;
    addRecipeFlag(app, flag, common.dataFlags)->check([&app, modes = modesThatTake(flag.name)](const std::string &) {
      auto isGiven = [&](const std::string &mode) { return app.get_option_no_throw(mode) && app.count(mode); };
      return std::ranges::any_of(modes, isGiven) ? "" : "it needs one of " + commaSeparated(modes, std::identity());
    });
  }
  return {app.add_flag("--show-data", "Print the data as the model will see it, with the trained tokens marked"),
          showData};
}

Result<DataRequest> dataRequestOf(const CommonOptions &common, const PlanFile &plan) {
  HLX_ASSIGN(const train::Recipe recipe, train::Recipe::from(plan.table().training(), common.dataFlags));
  if (!common.dataFlags.contains("data") && !pathExists(recipe.dataFile))
    return Status::error("there is no ", inQuotes(recipe.dataFile), "; name the data with --data");
  HLX_ASSIGN(PlanTokenizer tokenizer, loadTokenizer(plan));
  HLX_ASSIGN(std::optional<ClassifierFormat> classifier, loadClassifierFormat(plan));
  return DataRequest{recipe.dataFile,
                     {.inputs = train::batchInputsOf(plan),
                      .tokenizer = std::move(tokenizer),
                      .options = recipe.data,
                      .notify = [](const std::string &note) { std::fprintf(stderr, "%s\n", note.c_str()); },
                      .classifier = classifier}};
}

} // namespace hlx
