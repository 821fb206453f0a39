// Writes the JSON of OpenAI's protocol.
#pragma once

#include "runtime/serve/ApiError.h"
#include "runtime/serve/Scheduler.h"

#include <nlohmann/json.hpp>

namespace hlx::serve {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as a token's or a client's may be, become U+FFFD.
std::string textOf(const Json &json);
Json errorObject(const ApiError &error);

/// The answer to one request, whole or as a stream of chunks.
class Answer {
public:
  /// The tokenizer must outlive the answer.
  Answer(CompletionRequest request, const std::string &model, const Tokenizer &tokenizer);

  bool isComplete() const { return unfinished == 0; }
  /// Returns the chunk for a stream. Throws an ApiError if the choice has failed.
  Json add(Progress progress);
  Json usageChunk() const;
  Json whole() const;

private:
  struct Choice {
    std::string text;
    std::vector<ScoredToken> tokens;
    /// Null until it ends.
    Json finishReason;
    bool hasStarted = false;
    /// The characters of all tokens that a stream has had.
    size_t streamedCharacters = 0;
  };

  void startWithPrompt(Progress &progress) const;
  Json chatLogProbabilities(std::span<const ScoredToken> tokens) const;
  Json completionLogProbabilities(std::span<const ScoredToken> tokens, size_t &offset) const;
  Json describeChoice(size_t index, const std::string &text, std::span<const ScoredToken> tokens, size_t &offset) const;
  Json envelope(Json describedChoices) const;
  Json usage() const;

  CompletionRequest request;
  const Tokenizer &tokenizer;
  Json header;
  std::vector<Choice> choices;
  size_t unfinished, completionTokens = 0, cachedTokens = 0;
};

} // namespace hlx::serve
