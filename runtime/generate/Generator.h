// The host's side of GenerateProtocol.h.
#pragma once

#include "runtime/executor/Session.h"

#include <functional>

namespace hlx {

struct GenerationRequest {
  std::vector<int32_t> prompt;
  int64_t maxTokens = 200;
  /// Zero always takes the likeliest token.
  double temperature = 0.8;
  /// Zero is no limit.
  int64_t topK = 0;
  double topP = 1;
  uint64_t seed = 0;
  std::vector<int32_t> endTokens;
};

struct GenerationReport {
  /// Without the end token.
  std::vector<int32_t> tokens;
  bool reachedEndToken = false;
  /// Whether the text outgrew the context, so that later tokens saw only its end.
  bool outgrewContext = false;
  /// Until the first token, which needs the whole prompt.
  double prefillSeconds = 0;
  /// For the tokens after the first.
  double decodeSeconds = 0;
  int64_t decodedTokens = 0;
};

/// The entries that a session needs for the request. Refuses a plan that cannot generate and a prompt that does not
/// fit it.
Result<std::vector<std::string>> generationEntries(const PlanFile &plan, const GenerationRequest &request);

/// Calls `onToken` for each new token as soon as it arrives.
Result<GenerationReport> generateTokens(Session &session, const GenerationRequest &request,
                                        const std::function<Status(int32_t)> &onToken);

} // namespace hlx
