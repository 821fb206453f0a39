#include "tools/hlx-run/Generate.h"

#include "runtime/generate/Generator.h"
#include "runtime/generate/TextStream.h"
#include "runtime/support/Lists.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/text/PlanTokenizer.h"

#include <CLI/CLI.hpp>

#include <cfloat>
#include <cstdio>

namespace hlx {
namespace {

struct GenerateFlags {
  std::string prompt;
  GenerationRequest request;
  bool ignoresEnd = false;
};

/// Prints the text as it grows, or keeps it for one JSON object at the end.
class Printer {
public:
  explicit Printer(bool isJson) : isJson(isJson), stream(!isJson && isTerminal(stdout)) {}

  Status print(std::string_view bytes) { return emit(stream.append(bytes)); }
  Status finish() { return emit(stream.finish() + (isJson ? "" : "\n")); }
  const std::string &text() const { return kept; }

private:
  Status emit(const std::string &text) {
    if (!isJson)
      return printResult(text);
    kept += text;
    return {};
  }

  bool isJson;
  TextStream stream;
  std::string kept;
};

double rate(int64_t tokens, double seconds) { return seconds > 0 ? double(tokens) / seconds : 0; }

std::string jsonList(std::span<const int32_t> tokens) {
  return '[' + commaSeparated(tokens, [](int32_t token) { return std::to_string(token); }) + ']';
}

std::string describeAsJson(const Session &session, const GenerationRequest &request, const GenerationReport &report,
                           const std::string &text) {
  return joined("{\"device\": ", jsonString(session.device().name),
                ", \"target\": ", jsonString(session.program().target()->string_view()),
                ", \"prompt_tokens\": ", jsonList(request.prompt), ", \"tokens\": ", jsonList(report.tokens),
                ", \"text\": ", jsonString(text),
                ", \"stop\": ", report.stop == StopCause::EndToken ? "\"end_token\"" : "\"max_tokens\"",
                ", \"prefill_tokens_per_s\": ", jsonNumber(rate(std::ssize(request.prompt), report.prefillSeconds)),
                ", \"decode_tokens_per_s\": ", jsonNumber(rate(report.decodedTokens, report.decodeSeconds)), "}\n");
}

void printSummary(const GenerationRequest &request, const GenerationReport &report, const Tokenizer &tokenizer) {
  auto isUnknown = [&](int32_t token) { return token >= tokenizer.vocabularySize(); };
  if (int64_t unknown = std::ranges::count_if(report.tokens, isUnknown))
    std::fputs(joined("note: ", unknown, " tokens lie beyond the tokenizer's ", tokenizer.vocabularySize(),
                      " ids and have no text; hlxc --tokenizer gives the plan another\n")
                   .c_str(),
               stderr);
  if (report.outgrewContext)
    std::fputs("note: the text outgrew the context, so the later tokens saw only its end\n", stderr);
  auto describe = [](int64_t tokens, double seconds) {
    return joined(tokens, formatted(" tokens in %.3f s, %.1f tokens/s", seconds, rate(tokens, seconds)));
  };
  std::fprintf(stderr, "prefill: %s\ndecode: %s\n", describe(std::ssize(request.prompt), report.prefillSeconds).c_str(),
               describe(report.decodedTokens, report.decodeSeconds).c_str());
}

bool drawsWeights(const PlanFile &plan) {
  return std::ranges::any_of(*plan.table().tensors(), [](const plan::Tensor *tensor) {
    return tensor->initializer() && tensor->initializer()->stddev() > 0;
  });
}

Status runGeneration(const CommonOptions &common, const GenerateFlags &flags) {
  HLX_ASSIGN(std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(PlanTokenizer tokens, loadTokenizer(*plan));
  GenerationRequest request = flags.request;
  HLX_ASSIGN(request.prompt, tokens.encodePrompt(flags.prompt));
  if (!flags.ignoresEnd)
    request.endTokens = tokens.endTokens;
  HLX_ASSIGN(std::vector<std::string> entries, Generator::entriesFor(*plan, request));

  SessionOptions options = sessionOptions(common, *plan, std::move(entries));
  request.seed = options.seed;
  HLX_ASSIGN(Session session, openSession(plan, options));
  if (common.weights.empty() && drawsWeights(*plan))
    std::fputs("note: the plan has untrained weights; --weights loads a checkpoint\n", stderr);

  Printer printer(common.json);
  if (!common.json)
    HLX_TRY(printer.print(flags.prompt));
  auto show = [&](int32_t token) -> Result<AfterToken> {
    HLX_TRY(printer.print(tokens.tokenizer->decode({&token, 1})));
    return AfterToken::Continue;
  };
  HLX_ASSIGN(GenerationReport report, Generator(session).generate(request, show));
  HLX_TRY(printer.finish());
  printSummary(request, report, *tokens.tokenizer);
  return common.json ? printResult(describeAsJson(session, request, report, printer.text())) : Status();
}

/// Unlike CLI::Range, this refuses a NaN.
CLI::Validator within(double low, double high, const char *expectation) {
  auto check = [=](const std::string &text) {
    double value = std::strtod(text.c_str(), nullptr);
    return value >= low && value <= high ? std::string() : joined("expected ", expectation, ", got ", inQuotes(text));
  };
  return {check, ""};
}

} // namespace

Mode addGenerateMode(CLI::App &app) {
  auto flags = std::make_shared<GenerateFlags>();
  GenerationRequest &request = flags->request;
  app.option_defaults()->group("Generation");
  CLI::Option *mode = app.add_option("--generate", flags->prompt, "Continue a text")->type_name("PROMPT");
  auto own = [&](CLI::Option *option) { return option->needs(mode); };
  own(app.add_option("--max-tokens", request.maxTokens, "The most tokens to add (200)"))
      ->type_name("N")
      ->check(within(1, INT32_MAX, "a count of at least 1"));
  own(app.add_option("--temperature", request.temperature, "Divides the logits (0.8); 0 takes the likeliest token"))
      ->type_name("X")
      ->check(within(0, FLT_MAX, "a number of 0 or more"));
  own(app.add_option("--top-k", request.topK, "Sample among the N likeliest tokens; 0 is no limit"))
      ->type_name("N")
      ->check(within(0, INT32_MAX, "a count of 0 or more"));
  own(app.add_option("--top-p", request.topP, "Sample among the likeliest tokens that hold this share together"))
      ->type_name("X")
      ->check(within(FLT_MIN, 1, "a number above 0 and at most 1"));
  own(app.add_flag("--ignore-end", flags->ignoresEnd, "Go on after an end token"));
  return {mode, [flags](const CommonOptions &common) { return runGeneration(common, *flags); }};
}

} // namespace hlx
