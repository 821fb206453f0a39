#include "runtime/data/RecordEncoder.h"

#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {

Result<RecordEncoder> RecordEncoder::create(const PlanTokenizer &tokens, const DataOptions &options) {
  const Columns &named = options.columns;
  if (!named.text.empty() + !(named.prompt + named.completion).empty() + !named.messages.empty() +
          !(named.user + named.assistant).empty() >
      1)
    return Status::error(
        "name the columns of one form only: text, or prompt and completion, or messages, or user and assistant");
  RecordEncoder encoder(tokens, options);
  if (!options.chatTemplate.empty())
    HLX_TRY(encoder.chat.status());
  return encoder;
}

Result<EncodedText> RecordEncoder::encodePlain(const Record &record, const Tokenizer &tokenizer) const {
  const bool hasPrompt = !record.prompt.empty();
  HLX_ASSIGN(EncodedText encoded, tokenizer.encodeStart(hasPrompt ? record.prompt : record.text));
  const size_t promptTokens = hasPrompt ? encoded.ids.size() : tokenizer.prefix().size();
  if (hasPrompt)
    HLX_TRY(tokenizer.encode({record.text, record.prompt}, encoded));
  tokens.endRecord(encoded.ids, promptTokens);
  encoded.marks.assign(promptTokens, 0);
  encoded.marks.resize(encoded.ids.size(), 1);
  return encoded;
}

Result<EncodedText> RecordEncoder::encode(const Record &record, const Tokenizer &tokenizer) const {
  if (record.conversation)
    HLX_TRY(chat.status());
  HLX_ASSIGN(EncodedText encoded, record.conversation ? chat->encodeForTraining(*record.conversation, tokenizer)
                                                      : encodePlain(record, tokenizer));
  if (options.trainsOnAll)
    std::ranges::fill(encoded.marks, 1);
  // As in TRL, an answer's probability covers all that the template writes after it.
  if (options.hasPreferences)
    std::fill(std::ranges::find(encoded.marks, 1), encoded.marks.end(), 1);
  // Nothing comes before the first token to predict it from.
  if (!encoded.marks.empty())
    encoded.marks.front() = 0;
  return encoded;
}

Result<std::vector<int32_t>> RecordEncoder::encodePrompt(Record record) const {
  if (!record.conversation)
    return tokens.encodePrompt(record.prompt.empty() ? record.text : record.prompt);
  HLX_TRY(chat.status());
  Conversation &conversation = *record.conversation;
  if (conversation.promptMessages > 0)
    conversation.messages.resize(conversation.promptMessages);
  else if (conversation.isAnswer(conversation.messages.size() - 1))
    conversation.messages.pop_back();
  return chat->encodePrompt(conversation);
}

std::string RecordEncoder::describeSettings() const {
  const auto &[text, prompt, completion, messages, user, assistant, chosen, rejected] = options.columns;
  return joined(
      commaSeparated(std::vector{text, prompt, completion, messages, user, assistant, chosen, rejected}, jsonString),
      " ", int{options.hasPreferences}, int{options.trainsOnAll}, " ", chat.ok() ? chat->checksum() : 0, " ",
      commaSeparated(tokens.endTokens, [](int32_t id) { return joined(id); }));
}

} // namespace hlx::data
