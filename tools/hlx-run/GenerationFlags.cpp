#include "tools/hlx-run/GenerationFlags.h"

#include "runtime/support/Text.h"
#include "tools/hlx-run/TextModes.h"

#include <CLI/CLI.hpp>

#include <cfloat>

namespace hlx {
namespace {

struct GenerationFlags : SamplingFlags {
  std::string prompt;
  std::optional<std::string> systemPrompt;
};

void addSamplingFlags(CLI::App &app, SamplingFlags &flags) {
  auto own = [&app](CLI::Option *option) {
    return option->check([&app](const std::string &) {
      const bool generates = app.count("--generate") || app.count("--chat") || app.count("--predict");
      return std::string(generates ? "" : "it needs --generate, --chat or --predict");
    });
  };
  // Unlike CLI::Range, this refuses a NaN.
  auto within = [](double low, double high, const char *expectation) {
    return [=](const std::string &text) {
      double value = std::strtod(text.c_str(), nullptr);
      return !text.empty() && value >= low && value <= high
                 ? std::string()
                 : joined("expected ", expectation, ", got ", inQuotes(text));
    };
  };
  auto addCount = [&](const char *name, std::optional<int64_t> &value, const char *help) {
    return own(app.add_option(name, value, help))->type_name("N");
  };
  auto addNumber = [&](const char *name, std::optional<double> &value, const char *help) {
    return own(app.add_option(name, value, help))->type_name("X");
  };
  addCount("--max-tokens", flags.maxTokens, "The most tokens to add (200; in a chat, until the context is full)")
      ->check(within(1, INT32_MAX, "a count of at least 1"));
  addNumber("--temperature", flags.temperature, "Divides the logits (0.8); 0 takes the likeliest token")
      ->check(within(0, FLT_MAX, "a number of 0 or more"));
  addCount("--top-k", flags.topK, "Sample among the N likeliest tokens; 0 is no limit")
      ->check(within(0, INT32_MAX, "a count of 0 or more"));
  addNumber("--top-p", flags.topP, "Sample among the likeliest tokens that hold this share together")
      ->check(within(FLT_MIN, 1, "a number above 0 and at most 1"));
  addNumber("--min-p", flags.minP, "Sample among the tokens with at least this share of the likeliest's probability")
      ->check(within(0, 1, "a number from 0 to 1"));
  addNumber("--repetition-penalty", flags.repetitionPenalty, "Divides the logits of tokens that have occurred (1)")
      ->check(within(1 / kLargestPenalty, kLargestPenalty, "a number from 0.001 to 1000"));
  const auto isPenalty = within(-kLargestPenalty, kLargestPenalty, "a number from -1000 to 1000");
  addNumber("--presence-penalty", flags.presencePenalty, "Taken off the logits of tokens that have been generated")
      ->check(isPenalty);
  addNumber("--frequency-penalty", flags.frequencyPenalty, "The same, for each time that they have been")
      ->check(isPenalty);
  own(app.add_option("--stop", flags.stopStrings, "End before this text; repeatable"))
      ->type_name("TEXT")
      ->allow_extra_args(false)
      ->check([](const std::string &text) { return std::string(text.empty() ? "the text is empty" : ""); });
  own(app.add_flag("--ignore-end", flags.ignoresEnd, "Go on after an end token"));
}

} // namespace

std::vector<Mode> addGenerationModes(CLI::App &app) {
  auto flags = std::make_shared<GenerationFlags>();
  app.option_defaults()->group("Generation");
  CLI::Option *generate = app.add_option("--generate", flags->prompt, "Continue a text")->type_name("PROMPT");
  CLI::Option *chat = app.add_flag("--chat", "Answer each line of standard input, through the model's chat template");
  app.add_option("--system", flags->systemPrompt, "The chat's system prompt")->type_name("TEXT")->needs(chat);
  CLI::Option *predict = app.add_flag("--predict", "Print the model's answer to each record of --data, as JSON Lines");
  addSamplingFlags(app, *flags);
  return {{generate, [flags](const CommonOptions &common) { return runGeneration(common, *flags, flags->prompt); }},
          {chat, [flags](const CommonOptions &common) { return runChat(common, *flags, flags->systemPrompt); }},
          {predict, [flags](const CommonOptions &common) { return runPrediction(common, *flags); }}};
}

} // namespace hlx
