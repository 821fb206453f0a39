#include "tools/hlx-run/TextModes.h"

#include "runtime/support/Lists.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

bool drawsWeights(const PlanFile &plan) {
  return std::ranges::any_of(*plan.table().tensors(), [](const plan::Tensor *tensor) {
    return tensor->initializer() && tensor->initializer()->stddev() > 0;
  });
}

std::string jsonList(std::span<const int32_t> tokens) {
  return '[' + commaSeparated(tokens, [](int32_t token) { return std::to_string(token); }) + ']';
}

} // namespace

TextRequest SamplingFlags::appliedTo(TextRequest defaults) const {
  TextRequest request = std::move(defaults);
  request.maxTokens = maxTokens.value_or(request.maxTokens);
  request.temperature = temperature.value_or(request.temperature);
  request.topK = topK.value_or(request.topK);
  request.topP = topP.value_or(request.topP);
  request.minP = minP.value_or(request.minP);
  request.repetitionPenalty = repetitionPenalty.value_or(request.repetitionPenalty);
  request.presencePenalty = presencePenalty.value_or(request.presencePenalty);
  request.frequencyPenalty = frequencyPenalty.value_or(request.frequencyPenalty);
  request.stopStrings = stopStrings;
  if (ignoresEnd)
    request.endTokens.clear();
  return request;
}

Result<Session> openToGenerate(const CommonOptions &common, const std::shared_ptr<const PlanFile> &plan,
                               TextRequest &request) {
  HLX_ASSIGN(std::vector<std::string> entries, generate::entriesFor(*plan, request));
  const SessionOptions options = sessionOptions(common, *plan, std::move(entries));
  request.seed = options.seed;
  HLX_ASSIGN(Session session, openSession(plan, options));
  if (common.weights.empty() && drawsWeights(*plan))
    std::fputs("note: the plan has untrained weights; --weights loads a checkpoint\n", stderr);
  return session;
}

Printer::Printer() : stream(isTerminal(stdout)) {}

std::string jsonMembers(std::span<const int32_t> prompt, const GeneratedText &generated) {
  const char *stop = generated.stop == StopCause::EndToken  ? "end_token"
                     : generated.stop == StopCause::Handler ? "stop_string"
                                                            : "max_tokens";
  return joined("\"prompt_tokens\": ", jsonList(prompt), ", \"tokens\": ", jsonList(generated.tokens),
                ", \"text\": ", jsonString(generated.text), ", \"stop\": ", jsonString(stop));
}

} // namespace hlx
