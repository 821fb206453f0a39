// Finds the assistant's turns in what a chat template wrote.
//
// Each string of a message is rendered with the message's index as its origin, so the output shows where its text went,
// however the template cut or moved it. A turn reaches from the header before that text to the end token after it.
// Header and end token are learnt by rendering a few short conversations.
#pragma once

#include "runtime/text/PlanTokenizer.h"
#include "runtime/text/chat/Conversation.h"
#include "runtime/text/models/ByteTrie.h"

#include <functional>

namespace hlx {

/// The messages for a template, in which each string has its origin.
jinja::Value withOrigins(const Conversation &conversation);

class TurnFinder {
public:
  using Render = std::function<Result<jinja::Text>(const Conversation &, bool withGenerationPrompt)>;
  TurnFinder(const PlanTokenizer &tokens, const Render &render);

  /// For each byte of the rendered conversation, 1 if it is in a turn that is trained, else 0.
  std::string markTrained(const Conversation &conversation, const jinja::Text &rendered) const;

  /// The model's own end tokens, and then those with which the template ends a turn.
  const std::vector<int32_t> &endTokens() const { return ends; }

private:
  class Scan;
  struct SpecialToken {
    int32_t id;
    /// The offset after it.
    size_t end;
  };
  std::optional<SpecialToken> findSpecialToken(std::string_view text, bool onlyEndTokens) const;
  bool learnFrom(const Conversation &sample, const Render &render);
  void learnEnd(std::string_view afterEarlierAnswer, std::string_view afterLastAnswer);

  ByteTrie specialTokens;
  std::vector<int32_t> ends;
  /// What stands before an answer, such as "<|im_start|>assistant\n" or "[/INST]".
  std::string header;
  /// Whether the header is only the end of the user's turn, so that there is none after a tool's.
  bool headerEndsQuestion = true;
  /// What follows an answer, if that is no special token.
  std::string plainEnd;
};

} // namespace hlx
