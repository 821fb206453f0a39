#pragma once

#include "runtime/generate/Generator.h"
#include "runtime/text/PlanTokenizer.h"

namespace hlx {

struct TextRequest : GenerationRequest {
  /// The text ends before the first of them, with StopCause::Handler.
  std::vector<std::string> stopStrings;
  /// Whether a space at the text's start is no part of it.
  bool dropsFirstSpace = false;
};

struct GeneratedText : GenerationReport {
  /// Valid UTF-8, without the prompt.
  std::string text;
};

/// Gets the text that each token makes certain, which may be none.
using TextHandler = std::function<Status(std::string_view)>;

/// As Generator::start. The tokenizer must outlive the request.
Status startText(Generator &generator, const Tokenizer &tokenizer, const TextRequest &request, TextHandler onText,
                 std::function<void(Result<GeneratedText>)> onDone);
Result<GeneratedText> generateText(Generator &generator, const Tokenizer &tokenizer, const TextRequest &request,
                                   const TextHandler &onText = nullptr);

/// The settings for the turns of an assistant. They follow generation_config.json, and `otherwise` where that is
/// silent.
Result<TextRequest> chatDefaults(const PlanTokenizer &tokens, TextRequest otherwise);

} // namespace hlx
