#pragma once

#include "runtime/text/chat/Turns.h"

namespace hlx {

/// The Jinja source that `choice` stands for: one of the model's named templates, "chatml", or a file.
Result<std::string> readChatTemplate(const PlanTokenizer &tokens, const std::string &choice);

/// Turns conversations into the ids that `apply_chat_template` gives.
class ChatTemplate {
public:
  /// Without a `choice`, takes the model's default template, and its `tool_use` for a conversation with tools.
  static Result<ChatTemplate> load(const PlanTokenizer &tokens, const std::string &choice = "");

  /// The ids that the assistant's next turn goes on from.
  Result<std::vector<int32_t>> encodePrompt(const Conversation &conversation) const;
  /// Marks the tokens of the answers that are trained. Threads may share the template if each brings its `tokenizer`.
  Result<EncodedText> encodeForTraining(const Conversation &conversation, const Tokenizer &tokenizer) const;
  Result<jinja::Text> render(const Conversation &conversation, bool withGenerationPrompt) const;

  /// The model's own end tokens, and then those with which the template ends a turn.
  const std::vector<int32_t> &endTokens() const { return variants.front().turns.endTokens(); }
  /// Differs wherever the text of a conversation may.
  uint64_t checksum() const { return sourceChecksum; }

private:
  struct Variant {
    jinja::Template parsed;
    TurnFinder turns;
  };
  Status addVariant(const std::string &source);
  const Variant &variantFor(const Conversation &conversation) const;
  Result<jinja::Text> renderWith(const jinja::Template &parsed, const Conversation &conversation,
                                 bool withGenerationPrompt) const;

  PlanTokenizer tokens;
  /// The default, and then perhaps the one for tools.
  std::vector<Variant> variants;
  uint64_t sourceChecksum = 0;
};

} // namespace hlx
