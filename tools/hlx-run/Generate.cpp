// --generate.
#include "runtime/support/Text.h"
#include "runtime/text/PlanTokenizer.h"
#include "tools/hlx-run/TextModes.h"

namespace hlx {
namespace {

double rate(int64_t tokens, double seconds) { return seconds > 0 ? double(tokens) / seconds : 0; }

std::string describeAsJson(const Session &session, const TextRequest &request, const GeneratedText &report) {
  return joined("{\"device\": ", jsonString(session.device().name),
                ", \"target\": ", jsonString(session.program().target()->string_view()), ", ",
                jsonMembers(request.prompt, report),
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

} // namespace

Status runGeneration(const CommonOptions &common, const SamplingFlags &flags, const std::string &prompt) {
  HLX_ASSIGN(std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(PlanTokenizer tokens, loadTokenizer(*plan));
  TextRequest request = flags.appliedTo({{.endTokens = tokens.endTokens}});
  HLX_ASSIGN(request.prompt, tokens.encodePrompt(prompt));
  HLX_TRY(generate::entriesFor(*plan, request).status());
  HLX_TRY(generate::checkPrompt(*plan, request.prompt));
  HLX_ASSIGN(Session session, openToGenerate(common, plan, request));

  Printer printer;
  auto show = [&](std::string_view text) { return common.json ? Status() : printer.print(text); };
  HLX_TRY(show(prompt));
  Generator generator(session);
  HLX_ASSIGN(GeneratedText generated, generateText(generator, *tokens.tokenizer, request, show));
  HLX_TRY(common.json ? printResult(describeAsJson(session, request, generated)) : printer.finishLine());
  printSummary(request, generated, *tokens.tokenizer);
  return {};
}

} // namespace hlx
