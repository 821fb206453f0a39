// The host's side of GenerateProtocol.h. The command line and the C API both generate through this class.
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
  /// Any of them ends the text.
  std::vector<int32_t> endTokens;

  /// Refuses a temperature, top-k or top-p that is out of range.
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
  /// Until the first token, which needs the whole prompt.
  double prefillSeconds = 0;
  /// For the tokens after the first.
  double decodeSeconds = 0;
  int64_t decodedTokens = 0;
};

/// Serves one request after another, each from an empty context.
class Generator {
public:
  /// The entries that a session needs for the request. Refuses a plan that cannot generate and a request that does not
  /// fit it.
  static Result<std::vector<std::string>> entriesFor(const PlanFile &plan, const GenerationRequest &request);
  /// The entries for any request.
  static Result<std::vector<std::string>> allEntries(const PlanFile &plan);

  explicit Generator(Session session) : session(std::move(session)) {}

  /// Calls `onToken` for each new token as soon as it arrives. Logits that are not finite are a failure.
  Result<GenerationReport> generate(const GenerationRequest &request, const TokenHandler &onToken);

private:
  class Continuation;

  Session session;
  /// Steps that earlier requests have recorded, by their entries.
  std::map<std::vector<std::string>, std::vector<Step>> recorded;
};

} // namespace hlx
