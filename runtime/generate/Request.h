#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace hlx {

inline constexpr double kLargestPenalty = 1000;

struct GenerationRequest {
  std::vector<int32_t> prompt;
  int64_t maxTokens = 200;
  /// Zero always takes the likeliest token.
  double temperature = 0.8;
  /// Zero is no limit.
  int64_t topK = 0;
  double topP = 1;
  /// Keeps the tokens that are at least this share as likely as the likeliest.
  double minP = 0;
  /// Divides the positive logits of the tokens in the prompt and the continuation, and multiplies their negative ones.
  double repetitionPenalty = 1;
  /// Taken off the logit of a token in the continuation: once, and for each time that it occurs.
  double presencePenalty = 0, frequencyPenalty = 0;
  uint64_t seed = 0;
  /// Any of them ends the text.
  std::vector<int32_t> endTokens;
  /// Lets the prompt's start stay in the cache from the last request. The weights must not have changed since.
  bool reusesCache = false;
  /// If set, gets the logits that each token was drawn from, after any penalties.
  std::function<Status(int32_t token, std::span<const float> logits)> onLogits;
  /// Whether `onLogits` first gets those of the prompt's tokens, from its second on. They take a step each.
  bool scoresPrompt = false;

  /// Refuses a setting that is out of range.
  Status checkSampling() const;
  bool hasPenalties() const { return repetitionPenalty != 1 || presencePenalty != 0 || frequencyPenalty != 0; }
};

enum class AfterToken { Continue, Stop };
using TokenHandler = std::function<Result<AfterToken>(int32_t token)>;

enum class StopCause { MaxTokens, EndToken, Handler };

struct GenerationReport {
  /// Without the end token.
  std::vector<int32_t> tokens;
  StopCause stop = StopCause::MaxTokens;
  /// Whether the text outgrew the context, so that later tokens saw only its end.
  bool outgrewContext = false;
  /// The tokens of the prompt that were in the cache already.
  int64_t cachedTokens = 0;
  /// Until the first token, which needs the whole prompt.
  double prefillSeconds = 0;
  /// For the tokens after the first.
  double decodeSeconds = 0;
  int64_t decodedTokens = 0;
};

} // namespace hlx
