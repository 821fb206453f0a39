// What the keys of a record mean, whichever kind of file it came from.
#pragma once

#include "runtime/data/DataOptions.h"
#include "runtime/text/chat/Conversation.h"

#include <span>

namespace hlx::data {

struct Record {
  /// The loss covers `text`, and `prompt` only leads up to it.
  std::string prompt, text;
  /// In place of those two.
  std::optional<Conversation> conversation;
  /// Those that were passed over.
  std::vector<std::string> otherKeys;
};

/// The keys that may hold the text for a classifier, as GLUE's tasks name them.
inline constexpr const char *kClassifiedTextKeys[] = {"text", "sentence", "sentence1", "premise"};

/// Unless `needsAnswer`, a prompt or a question will do.
Result<Record> readRecord(const jinja::Value &fields, const Columns &columns, bool needsAnswer = true);

/// Whether a table with these columns has records.
bool namesARecord(std::span<const std::string> names, const Columns &columns);
/// "'text', nor 'prompt' and 'completion', ..."
std::string describeForms(const Columns &columns);
/// What to tell the user about the keys that were passed over. May be nothing.
std::vector<std::string> describeOtherKeys(std::span<const std::string> keys);

} // namespace hlx::data
