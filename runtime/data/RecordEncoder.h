#pragma once

#include "runtime/data/Record.h"
#include "runtime/text/chat/ChatTemplate.h"

namespace hlx::data {

/// Turns records into tokens. Threads may share one.
class RecordEncoder {
public:
  /// A model without a chat template that works is refused only at the first conversation.
  static Result<RecordEncoder> create(const PlanTokenizer &tokens, const DataOptions &options);

  /// Marks the tokens that are labels. `tokenizer` is the calling thread's clone.
  Result<EncodedText> encode(const Record &record, const Tokenizer &tokenizer) const;
  /// The ids from which a model would write the record's answer, or go on from its text.
  Result<std::vector<int32_t>> encodePrompt(Record record) const;

  /// All that the tokens of records depend on, besides the tokenizer.
  std::string describeSettings() const;

  PlanTokenizer tokens;
  DataOptions options;

private:
  RecordEncoder(const PlanTokenizer &tokens, const DataOptions &options)
      : tokens(tokens), options(options), chat(ChatTemplate::load(tokens, options.chatTemplate)) {}
  Result<EncodedText> encodePlain(const Record &record, const Tokenizer &tokenizer) const;

  Result<ChatTemplate> chat;
};

} // namespace hlx::data
