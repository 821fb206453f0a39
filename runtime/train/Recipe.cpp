#include "runtime/train/Recipe.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/LetterCase.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <numbers>
#include <ranges>

namespace hlx::train {
namespace {

constexpr uint64_t kMaxAccumulation = 1 << 16;

template <typename Number>
std::optional<Number> parseNumber(std::string text) {
  std::erase(text, '_');
  Number value{};
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

template <typename Field>
Status setCount(const std::string &text, Field &field, uint64_t least = 0, uint64_t most = kMaxSteps) {
  std::optional<uint64_t> value = parseNumber<uint64_t>(text);
  if (!value || *value < least || *value > most)
    return Status::error("a whole number from ", least, " to ", most);
  uint64_t count = *value;
  field = count;
  return {};
}

template <auto Field>
Status count(const std::string &text, Recipe &recipe) {
  return setCount(text, recipe.*Field);
}

template <double Recipe::*Field>
Status amount(const std::string &text, Recipe &recipe) {
  recipe.*Field = parseNumber<double>(text).value_or(-1);
  return recipe.*Field >= 0 && recipe.*Field <= FLT_MAX ? Status()
                                                        : Status::error("a number of 0 or more, such as 3e-4");
}

template <double Recipe::*Field>
Status share(const std::string &text, Recipe &recipe) {
  recipe.*Field = parseNumber<double>(text).value_or(-1);
  return recipe.*Field >= 0 && recipe.*Field < 1 ? Status() : Status::error("a number from 0 to below 1, such as 0.1");
}

template <std::string Recipe::*Field>
Status path(const std::string &text, Recipe &recipe) {
  recipe.*Field = text;
  return text.empty() ? Status::error("a file name") : Status();
}

template <std::string data::Columns::*Field>
Status column(const std::string &text, Recipe &recipe) {
  recipe.data.columns.*Field = text;
  return text.empty() ? Status::error("the name of a key or a column") : Status();
}

Status setChatTemplate(const std::string &text, Recipe &recipe) {
  recipe.data.chatTemplate = text;
  return text.empty() ? Status::error("a file or a name") : Status();
}

template <bool data::DataOptions::*Field, bool Value>
Status setDataOption(const std::string &, Recipe &recipe) {
  recipe.data.*Field = Value;
  return {};
}

/// One number for all channels, or one for each.
template <std::array<float, 3> data::DataOptions::*Field>
Status channelValues(const std::string &text, Recipe &recipe) {
  std::vector<float> values;
  for (auto part : std::views::split(text, ','))
    values.push_back(parseNumber<float>({part.begin(), part.end()}).value_or(NAN));
  if (values.size() == 1)
    values.resize(3, values.front());
  const bool divides = Field == &data::DataOptions::imageStd;
  if (values.size() != 3 ||
      !std::ranges::all_of(values, [&](float value) { return divides ? std::isnormal(value) : std::isfinite(value); }))
    return Status::error("one or three numbers", divides ? " other than zero" : "", ", such as 0.5,0.5,0.5");
  std::ranges::copy(values, (recipe.data.*Field).begin());
  return {};
}

Status setOptimizer(const std::string &text, Recipe &recipe) {
  using enum Optimizer;
  const std::map<std::string, Optimizer> kinds = {
      {"adamw", AdamW}, {"adam", AdamW}, {"sgd", Sgd}, {"adamw8", AdamW8}, {"muon", Muon}};
  const auto found = kinds.find(lowered(text));
  if (found == kinds.end())
    return Status::error("adamw, adam, adamw8, muon or sgd");
  const auto &[name, kind] = *found;
  if ((kind == Sgd) != (recipe.optimizer == Sgd))
    recipe.beta1 = kind == Sgd ? 0 : plan::TrainingDefaultsT().beta1;
  if (name == "adam")
    recipe.weightDecay = 0;
  recipe.optimizer = kind;
  return {};
}

Status setMomentum(const std::string &text, Recipe &recipe) {
  return recipe.optimizer == Optimizer::Muon ? share<&Recipe::muonMomentum>(text, recipe)
                                             : share<&Recipe::beta1>(text, recipe);
}

Status setSchedule(const std::string &text, Recipe &recipe) {
  for (plan::Schedule schedule : plan::EnumValuesSchedule())
    if (lowered(text) == lowered(plan::EnumNameSchedule(schedule))) {
      recipe.schedule = schedule;
      recipe.plannedLength = {};
      return {};
    }
  return Status::error("constant, cosine or linear");
}

/// The schedule keeps its shape.
Status setLearningRate(const std::string &text, Recipe &recipe) {
  const double finalShare = recipe.learningRate > 0 ? recipe.minLearningRate / recipe.learningRate : 0;
  HLX_TRY(amount<&Recipe::learningRate>(text, recipe));
  recipe.minLearningRate = finalShare * recipe.learningRate;
  return {};
}

/// Applied in this order, so a flag overrules what the ones above it imply.
constexpr RecipeFlag kFlags[] = {
    {"data", "FILE", "Records, text, tokens or tensors; also a folder, a pattern or a list", path<&Recipe::dataFile>,
     true},
    {"chat-template", "FILE", "A Jinja file, chatml, or one of the model's named templates", setChatTemplate, true},
    {"train-on-all", nullptr, "Let the loss cover prompts and all turns, not only the answers",
     setDataOption<&data::DataOptions::trainsOnAll, true>, true},
    {"text-column", "NAME", "The key or column to read as `text`", column<&data::Columns::text>, true},
    {"prompt-column", "NAME", "The one to read as `prompt`", column<&data::Columns::prompt>, true},
    {"completion-column", "NAME", "The one to read as `completion`", column<&data::Columns::completion>, true},
    {"messages-column", "NAME", "The one to read as `messages`", column<&data::Columns::messages>, true},
    {"user-column", "NAME", "The one with a question, for the chat template", column<&data::Columns::user>, true},
    {"assistant-column", "NAME", "The one with its answer", column<&data::Columns::assistant>, true},
    {"chosen-column", "NAME", "The one with the better answer, for DPO", column<&data::Columns::chosen>, true},
    {"rejected-column", "NAME", "The one with the worse answer", column<&data::Columns::rejected>, true},
    {"dpo-beta", "X", "How closely DPO holds the model to its reference (0.1)", amount<&Recipe::dpoBeta>, true},
    {"image-mean", "R,G,B", "What is taken off an image's values (ImageNet's)",
     channelValues<&data::DataOptions::imageMean>, true},
    {"image-std", "R,G,B", "What they are then divided by (ImageNet's)", channelValues<&data::DataOptions::imageStd>,
     true},
    {"val-data", "FILE", "Data for the validation loss",
     [](const std::string &text, Recipe &recipe) {
       recipe.validationSplit = 0;
       return path<&Recipe::validationFile>(text, recipe);
     }},
    {"val-split", "X", "Validate on this share at the end of the data", share<&Recipe::validationSplit>},
    {"val-every", "N", "Steps between validations", count<&Recipe::validateEvery>},
    {"val-batches", "N", "The most batches in a validation (100); 0 is all", count<&Recipe::validationBatches>},
    {"no-packing", nullptr, "Give each record a row of its own", setDataOption<&data::DataOptions::packs, false>},
    {"no-shuffle", nullptr, "Take the examples in the file's order",
     [](const std::string &, Recipe &recipe) {
       recipe.shuffle = false;
       recipe.data.keepsOrder = true;
       return Status();
     }},
    {"seed", "N", "Seeds the weights, the order of the data and dropout",
     [](const std::string &text, Recipe &recipe) { return setCount(text, recipe.seed, 0, UINT64_MAX); }},
    {"steps", "N", "The step to stop at, also after --resume",
     [](const std::string &text, Recipe &recipe) { return setCount(text, (recipe.length = {}).steps); }},
    {"epochs", "N", "The epoch to stop after",
     [](const std::string &text, Recipe &recipe) { return setCount(text, (recipe.length = {}).epochs); }},
    {"accumulate", "N", "Batches whose gradients add up to one step",
     [](const std::string &text, Recipe &recipe) { return setCount(text, recipe.accumulation, 1, kMaxAccumulation); }},
    {"optimizer", "NAME", "adamw, adam (no weight decay), adamw8 (moments in 8 bits), muon or sgd", setOptimizer},
    {"lr", "X", "The learning rate at its peak", setLearningRate},
    {"min-lr", "X", "The learning rate where the schedule ends", amount<&Recipe::minLearningRate>},
    {"schedule", "NAME", "constant, cosine or linear", setSchedule},
    {"warmup", "N", "Steps over which the learning rate rises", count<&Recipe::warmupSteps>},
    {"decay-steps", "N", "The step where the schedule ends", count<&Recipe::decaySteps>},
    {"beta1", "X", "Adam's decay of the first moment", share<&Recipe::beta1>},
    {"beta2", "X", "Adam's decay of the second moment", share<&Recipe::beta2>},
    {"epsilon", "X", "Added to Adam's denominator", amount<&Recipe::epsilon>},
    {"momentum", "X", "The momentum of SGD or Muon", setMomentum},
    {"weight-decay", "X", "Decay of the weights, but not of norms and biases", amount<&Recipe::weightDecay>},
    {"clip", "X", "The largest global gradient norm; 0 is no limit", amount<&Recipe::clipNorm>},
    {"dropout", "X", "The dropout rate", share<&Recipe::dropout>},
    {"checkpoint-every", "N", "Steps between checkpoints; otherwise ten minutes", count<&Recipe::checkpointEvery>},
};

Recipe recipeOf(const plan::TrainingDefaultsT &defaults) {
  Recipe::Length length;
  if (defaults.steps > 0)
    length.steps = defaults.steps;
  else if (defaults.epochs > 0)
    length.epochs = defaults.epochs;
  return {.dataFile = defaults.data_file.empty() ? "corpus.jsonl" : defaults.data_file,
          .validationSplit = defaults.validation_split,
          .seed = defaults.seed,
          .accumulation = defaults.accumulation,
          .length = length,
          .plannedLength = length,
          .optimizer = defaults.optimizer == plan::OptimizerKind::Sgd ? Optimizer::Sgd : Optimizer::AdamW,
          .schedule = defaults.schedule,
          .learningRate = defaults.learning_rate,
          .minLearningRate = defaults.min_learning_rate,
          .warmupSteps = defaults.warmup_steps,
          .beta1 = defaults.beta1,
          .beta2 = defaults.beta2,
          .epsilon = defaults.epsilon,
          .weightDecay = defaults.weight_decay,
          .clipNorm = defaults.clip_norm,
          .dropout = defaults.dropout,
          .validateEvery = defaults.validate_every};
}

} // namespace

std::span<const RecipeFlag> recipeFlags() { return kFlags; }

Recipe Recipe::defaultsOf(const plan::TrainingDefaults *defaults) {
  plan::TrainingDefaultsT unpacked;
  if (defaults)
    defaults->UnPackTo(&unpacked);
  return recipeOf(unpacked);
}

Result<Recipe> Recipe::from(const plan::TrainingDefaults *defaults, const Flags &flags) {
  Recipe recipe = defaultsOf(defaults);
  if (recipe.accumulation < 1 || recipe.accumulation > kMaxAccumulation || recipe.length.steps > kMaxSteps ||
      recipe.length.epochs > kMaxSteps || !(recipe.validationSplit >= 0 && recipe.validationSplit < 1))
    return Status::error("the plan's accumulation, steps, epochs or validation split is out of range");

  for (const RecipeFlag &flag : kFlags)
    if (auto given = flags.find(flag.name); given != flags.end())
      if (Status status = flag.apply(given->second, recipe); !status.ok())
        return Status::error("--", flag.name, " takes ", status.message(), ", not ", inQuotes(given->second));

  if (recipe.schedule == plan::Schedule::Constant && !flags.contains("schedule"))
    for (const char *name : {"min-lr", "decay-steps"})
      if (flags.contains(name))
        return Status::error("--", name, " needs a learning rate that decays; add --schedule cosine or linear");
  if (recipe.schedule != plan::Schedule::Constant && recipe.minLearningRate > recipe.learningRate)
    return Status::error("the final learning rate ", recipe.minLearningRate, " is above the peak ",
                         recipe.learningRate);
  return recipe;
}

Status Recipe::setStepFlag(std::string_view name, const std::string &value) {
  constexpr std::string_view kStepFlags[] = {"optimizer", "lr",           "beta1", "beta2",   "epsilon",
                                             "momentum",  "weight-decay", "clip",  "dropout", "dpo-beta"};
  if (!std::ranges::count(kStepFlags, name))
    return Status::error(inQuotes(name), " is none of the settings ", commaSeparated(kStepFlags, inQuotes));
  const Status status = std::ranges::find(kFlags, name, &RecipeFlag::name)->apply(value, *this);
  return status.ok() ? status : Status::error(name, " takes ", status.message(), ", not ", inQuotes(value));
}

const char *Recipe::updateEntry() const {
  return optimizer == Optimizer::AdamW8 ? step::kAdamW8Entry
         : optimizer == Optimizer::Muon ? step::kMuonEntry
                                        : step::kUpdateEntry;
}

Status Recipe::checkOptimizer(const PlanFile &plan) const {
  if (plan.hasEntry(updateEntry()))
    return {};
  const std::string name = optimizer == Optimizer::Muon ? "muon" : "adamw8";
  return Status::error(inQuotes(plan.name()), " has no code for the optimizer ", name, "; compile it with --optimizer ",
                       name, optimizer == Optimizer::Muon ? ", for a model that trains hidden matrices" : "");
}

bool Recipe::keepsState(std::string_view tensorName) const {
  return tensorName == step::kOptimizer ||
         tensorName.starts_with(step::kFloat8StatePrefix) == (optimizer == Optimizer::AdamW8);
}

double Recipe::learningRateAt(uint64_t step, uint64_t lastDecayStep) const {
  const uint64_t peakStep = std::max<uint64_t>(warmupSteps, 1);
  if (step < peakStep)
    return learningRate * step / peakStep;
  if (schedule == plan::Schedule::Constant || step == peakStep)
    return learningRate;
  if (step >= lastDecayStep)
    return minLearningRate;
  const double done = static_cast<double>(step - peakStep) / (lastDecayStep - peakStep);
  const double left = schedule == plan::Schedule::Cosine ? (1 + std::cos(std::numbers::pi * done)) / 2 : 1 - done;
  return minLearningRate + left * (learningRate - minLearningRate);
}

std::string Recipe::describe(uint64_t lastDecayStep) const {
  std::string text = optimizer == Optimizer::Sgd
                         ? joined("SGD (momentum ", beta1, ")")
                         : joined(weightDecay > 0 ? "AdamW (" : "Adam (", beta1, ", ", beta2, ", ", epsilon, ")");
  if (optimizer == Optimizer::AdamW8)
    text += " with 8-bit moments";
  if (optimizer == Optimizer::Muon)
    text = joined("Muon (momentum ", muonMomentum, ") and ", text);
  text += joined(", lr ", learningRate);
  if (warmupSteps > 0)
    text += joined(" after ", warmupSteps, " warm-up steps");
  if (schedule != plan::Schedule::Constant)
    text +=
        joined(", ", lowered(plan::EnumNameSchedule(schedule)), " to ", minLearningRate, " at step ", lastDecayStep);
  for (auto [name, value] : {std::pair("weight decay", weightDecay), {"clip", clipNorm}, {"dropout", dropout}})
    if (value > 0)
      text += joined(", ", name, " ", value);
  return joined(text, ", seed ", seed, shuffle ? "" : ", no shuffling");
}

Flags mergeFlags(Flags stored, const Flags &given) {
  for (const auto &[first, second] : kRivalFlags)
    if (given.contains(first) || given.contains(second)) {
      stored.erase(first);
      stored.erase(second);
    }
  for (const auto &[name, value] : given)
    stored[name] = value;
  return stored;
}

} // namespace hlx::train
