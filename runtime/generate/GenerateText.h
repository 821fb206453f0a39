#pragma once

#include "runtime/generate/Generator.h"
#include "runtime/text/Tokenizer.h"

namespace hlx {

struct TextRequest : GenerationRequest {
  /// The text ends before the first of them, with StopCause::Handler.
  std::vector<std::string> stopStrings;
};

struct GeneratedText : GenerationReport {
  /// Valid UTF-8, without the prompt.
  std::string text;
};

/// Gets each piece of the text once it is certain.
using TextHandler = std::function<Status(std::string_view)>;

Result<GeneratedText> generateText(Generator &generator, const Tokenizer &tokenizer, const TextRequest &request,
                                   const TextHandler &onText = nullptr);

} // namespace hlx
