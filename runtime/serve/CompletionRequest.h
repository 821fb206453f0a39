// Reads the bodies of /v1/chat/completions and /v1/completions.
#pragma once

#include "runtime/generate/GenerateText.h"
#include "runtime/text/chat/ChatTemplate.h"

#include <mutex>

namespace hlx::serve {

enum class Route { Chat, Completion };

struct CompletionRequest {
  Route route;
  /// So many for each prompt in turn.
  std::vector<TextRequest> choices;
  size_t choicesPerPrompt = 1;
  bool streams = false, streamsUsage = false;
  /// Whether each answer starts with its prompt.
  bool echoes = false;
  /// How many of the likeliest tokens to list beside each token, if log-probabilities are wanted.
  std::optional<size_t> alternatives;
};

/// Threads may share one.
class RequestReader {
public:
  /// A model without a chat template is refused only on the route for chat.
  RequestReader(const PlanFile &plan, PlanTokenizer tokens, Result<ChatTemplate> chatTemplate, TextRequest chatSampling)
      : plan(plan), tokens(std::move(tokens)), chatTemplate(std::move(chatTemplate)),
        chatSampling(std::move(chatSampling)) {}

  /// Throws an ApiError.
  CompletionRequest read(Route route, std::string_view body) const;

private:
  using Prompts = std::vector<std::vector<int32_t>>;
  Prompts readChat(const jinja::Value &body) const;
  Prompts readPrompts(const jinja::Value &body) const;
  TextRequest readSampling(Route route, const jinja::Value &body) const;
  void fitIntoContext(TextRequest &request, const char *promptKey) const;

  const PlanFile &plan;
  PlanTokenizer tokens;
  Result<ChatTemplate> chatTemplate;
  TextRequest chatSampling;
  /// A tokenizer encodes for one thread at a time.
  mutable std::mutex encoding;
};

} // namespace hlx::serve
