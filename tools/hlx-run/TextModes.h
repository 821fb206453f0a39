// What --generate, --chat and --predict share.
#pragma once

#include "runtime/generate/GenerateText.h"
#include "runtime/generate/TextStream.h"
#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

/// The flags that were given.
struct SamplingFlags {
  std::optional<int64_t> maxTokens, topK;
  std::optional<double> temperature, topP, minP, repetitionPenalty, presencePenalty, frequencyPenalty;
  std::vector<std::string> stopStrings;
  bool ignoresEnd = false;

  TextRequest appliedTo(TextRequest defaults) const;
};

/// Sets the request's seed too.
Result<Session> openToGenerate(const CommonOptions &common, const std::shared_ptr<const PlanFile> &plan,
                               TextRequest &request);

/// Prints a text to standard output as it grows. On a terminal, control characters are replaced.
class Printer {
public:
  Printer();
  Status print(std::string_view bytes) { return printResult(stream.append(bytes)); }
  Status finishLine() { return printResult(stream.finish() + "\n"); }

private:
  TextStream stream;
};

/// The members `prompt_tokens`, `tokens`, `text` and `stop` of a JSON object.
std::string jsonMembers(std::span<const int32_t> prompt, const GeneratedText &generated);

Status runGeneration(const CommonOptions &common, const SamplingFlags &flags, const std::string &prompt);
Status runChat(const CommonOptions &common, const SamplingFlags &flags, const std::optional<std::string> &systemPrompt);
Status runPrediction(const CommonOptions &common, const SamplingFlags &flags);

} // namespace hlx
