#include "runtime/generate/GenerateText.h"

#include "runtime/generate/StopStrings.h"
#include "runtime/generate/TextStream.h"

namespace hlx {

Result<GeneratedText> generateText(Generator &generator, const Tokenizer &tokenizer, const TextRequest &request,
                                   const TextHandler &onText) {
  TextStream characters;
  StopStrings stops(request.stopStrings);
  std::string text;
  auto handOn = [&](const std::string &piece) {
    text += piece;
    return onText ? onText(piece) : Status();
  };
  auto onToken = [&](int32_t token) -> Result<AfterToken> {
    HLX_TRY(handOn(stops.append(characters.append(tokenizer.decode({&token, 1})))));
    return stops.hasStopped() ? AfterToken::Stop : AfterToken::Continue;
  };
  HLX_ASSIGN(GenerationReport report, generator.generate(request, onToken));
  HLX_TRY(handOn(stops.append(characters.finish())));
  HLX_TRY(handOn(stops.finish()));
  return GeneratedText{std::move(report), std::move(text)};
}

} // namespace hlx
