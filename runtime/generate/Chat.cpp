#include "runtime/generate/Chat.h"

namespace hlx {

Chat::Chat(const Session &session, const Tokenizer &tokenizer, ChatTemplate chatTemplate, TextRequest sampling,
           std::optional<std::string> systemPrompt)
    : generator(session), context(generate::contextLength(session.plan())), tokenizer(tokenizer),
      chatTemplate(std::move(chatTemplate)), sampling(std::move(sampling)), systemPrompt(std::move(systemPrompt)) {}

Result<std::vector<int32_t>> Chat::promptFor(const std::string &question, size_t firstTurn) const {
  Conversation conversation;
  if (systemPrompt)
    conversation.add("system", *systemPrompt);
  for (const Turn &turn : std::span(turns).subspan(firstTurn)) {
    conversation.add("user", turn.question);
    conversation.add("assistant", turn.answer);
  }
  conversation.add("user", question);
  return chatTemplate.encodePrompt(conversation);
}

Result<Reply> Chat::replyTo(const std::string &question, const TextHandler &onText) {
  TextRequest request = sampling;
  const int64_t longestPrompt = context - std::min(sampling.maxTokens, context / 4);
  size_t forgottenTurns = 0;
  for (;; ++forgottenTurns) {
    HLX_ASSIGN(request.prompt, promptFor(question, forgottenTurns));
    if (std::ssize(request.prompt) <= longestPrompt || forgottenTurns == turns.size())
      break;
  }
  // Going on past the context would lose the system prompt and the question.
  request.maxTokens = std::min(request.maxTokens, context - std::ssize(request.prompt) + 1);
  request.reusesCache = true;
  ++sampling.seed;

  HLX_ASSIGN(GeneratedText answer, generateText(generator, tokenizer, request, onText));
  turns.erase(turns.begin(), turns.begin() + static_cast<ptrdiff_t>(forgottenTurns));
  turns.push_back({question, answer.text});
  return Reply{std::move(answer), std::move(request.prompt), forgottenTurns};
}

} // namespace hlx
