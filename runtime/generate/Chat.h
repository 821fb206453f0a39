#pragma once

#include "runtime/generate/GenerateText.h"
#include "runtime/text/chat/ChatTemplate.h"

namespace hlx {

struct Reply : GeneratedText {
  std::vector<int32_t> prompt;
  /// The oldest questions and answers that had to go, to leave room in the context.
  size_t forgottenTurns = 0;
};

/// A conversation with a model. Each turn renders all of it again, since templates may rewrite earlier turns, and the
/// tokens that are as before stay in the KV cache.
class Chat {
public:
  /// `sampling` holds for every turn, but for its prompt. The tokenizer must outlive the chat.
  Chat(const Session &session, const Tokenizer &tokenizer, ChatTemplate chatTemplate, TextRequest sampling,
       std::optional<std::string> systemPrompt);

  Result<Reply> replyTo(const std::string &question, const TextHandler &onText);
  void clear() { turns.clear(); }

private:
  struct Turn {
    std::string question, answer;
  };
  Result<std::vector<int32_t>> promptFor(const std::string &question, size_t firstTurn) const;

  Generator generator;
  int64_t context;
  const Tokenizer &tokenizer;
  ChatTemplate chatTemplate;
  TextRequest sampling;
  std::optional<std::string> systemPrompt;
  std::vector<Turn> turns;
};

} // namespace hlx
