// The host's side of GenerateProtocol.h. The command line and the C API both generate through this class.
#pragma once

#include "runtime/executor/Session.h"

#include <functional>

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

  /// Refuses a setting that is out of range.
  Status checkSampling() const;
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

/// Serves one request after another.
class Generator {
public:
  /// The entries that a session needs for the request, whatever its prompt. Refuses a plan that cannot generate, or not
  /// with these settings.
  static Result<std::vector<std::string>> entriesFor(const PlanFile &plan, const GenerationRequest &request);
  /// The entries for any request.
  static Result<std::vector<std::string>> allEntries(const PlanFile &plan);

  static Status checkPrompt(const PlanFile &plan, std::span<const int32_t> prompt);
  /// The most tokens that a prompt may have.
  static int64_t contextLength(const PlanFile &plan);

  explicit Generator(Session session) : session(std::move(session)) {}

  /// Calls `onToken` for each new token as soon as it arrives. Logits that are not finite are a failure.
  Result<GenerationReport> generate(const GenerationRequest &request, const TokenHandler &onToken);

private:
  class Continuation;

  Session session;
  /// Steps that earlier requests have recorded, by their entries.
  std::map<std::vector<std::string>, std::vector<Step>> recorded;
  /// The tokens at the start of the caches.
  std::vector<int32_t> cached;
};

} // namespace hlx
