#include "runtime/generate/GenerateText.h"

#include "runtime/generate/StopStrings.h"
#include "runtime/generate/TextStream.h"

#include <algorithm>

namespace hlx {
namespace {

/// Makes a text of tokens as they come.
class TextBuilder {
public:
  TextBuilder(const Tokenizer &tokenizer, const TextRequest &request, TextHandler onText)
      : tokenizer(tokenizer), stops(request.stopStrings), dropsSpace(request.dropsFirstSpace),
        onText(std::move(onText)) {}

  Result<AfterToken> add(int32_t token) {
    std::string bytes = tokenizer.decode({&token, 1});
    if (!bytes.empty() && std::exchange(dropsSpace, false) && bytes.starts_with(' '))
      bytes.erase(0, 1);
    HLX_TRY(handOn(stops.append(characters.append(bytes))));
    return stops.hasStopped() ? AfterToken::Stop : AfterToken::Continue;
  }

  Result<GeneratedText> finish(Result<GenerationReport> report) {
    HLX_TRY(report.status());
    HLX_TRY(handOn(stops.append(characters.finish())));
    HLX_TRY(handOn(stops.finish()));
    return GeneratedText{std::move(*report), std::move(text)};
  }

private:
  Status handOn(const std::string &piece) {
    text += piece;
    return onText ? onText(piece) : Status();
  }

  const Tokenizer &tokenizer;
  TextStream characters;
  StopStrings stops;
  bool dropsSpace;
  TextHandler onText;
  std::string text;
};

} // namespace

Status startText(Generator &generator, const Tokenizer &tokenizer, const TextRequest &request, TextHandler onText,
                 std::function<void(Result<GeneratedText>)> onDone) {
  auto builder = std::make_shared<TextBuilder>(tokenizer, request, std::move(onText));
  return generator.start(
      request, [builder](int32_t token) { return builder->add(token); },
      [builder, onDone = std::move(onDone)](Result<GenerationReport> report) {
        onDone(builder->finish(std::move(report)));
      });
}

Result<GeneratedText> generateText(Generator &generator, const Tokenizer &tokenizer, const TextRequest &request,
                                   const TextHandler &onText) {
  TextBuilder builder(tokenizer, request, onText);
  return builder.finish(generator.generate(request, [&](int32_t token) { return builder.add(token); }));
}

Result<TextRequest> chatDefaults(const PlanTokenizer &tokens, TextRequest otherwise) {
  auto setting = [&](const char *name, double usual) {
    auto found = tokens.config.sampling.find(name);
    return found == tokens.config.sampling.end() ? usual : found->second;
  };
  TextRequest request = std::move(otherwise);
  request.maxTokens = INT32_MAX;
  // If the file asks to sample, what it leaves out is as in `transformers`.
  const bool samples = setting("do_sample", 0) != 0, isGreedy = setting("do_sample", 1) == 0;
  request.temperature = isGreedy ? 0 : setting("temperature", samples ? 1 : request.temperature);
  request.topK = static_cast<int64_t>(std::clamp<double>(setting("top_k", samples ? 50 : 0), 0, INT32_MAX));
  request.topP = setting("top_p", request.topP);
  request.minP = setting("min_p", request.minP);
  request.repetitionPenalty = setting("repetition_penalty", request.repetitionPenalty);
  // SentencePiece starts every text with a space of its own.
  HLX_ASSIGN(const EncodedText sample, tokens.tokenizer->encodeStart("a"));
  request.dropsFirstSpace = tokens.tokenizer->decode(sample.ids).starts_with(' ');
  return request;
}

} // namespace hlx
