#pragma once

#include "runtime/support/Status.h"
#include "runtime/text/chat/Conversation.h"

namespace hlx::data {

bool isSameName(std::string_view first, std::string_view second);

/// The keys of a record, of which it remembers those that were taken. They match in any letter case, and one whose
/// value is null counts as absent.
class Fields {
public:
  /// Refuses what is no object. `record` must outlive the fields.
  static Result<Fields> of(const jinja::Value &record);

  bool has(std::string_view key) const { return find(key, 0) < entries->size(); }
  bool hasNull(std::string_view key) const;

  /// Undefined if it is absent.
  Result<jinja::Value> take(std::string_view key);
  /// Empty if it is absent.
  Result<std::string> takeText(std::string_view key);
  /// Adds a list of messages to the conversation.
  Status takeMessages(std::string_view key, Conversation &conversation);
  /// Puts `system` before the messages, unless they have such a prompt.
  Status takeSystemPrompt(Conversation &conversation);
  /// `tools` and their like.
  Status takeSettings(Conversation &conversation);

  std::vector<std::string> others() const;

private:
  explicit Fields(const jinja::Entries &entries) : entries(&entries), isTaken(entries.size()) {}
  size_t find(std::string_view key, size_t from) const;

  const jinja::Entries *entries;
  std::vector<bool> isTaken;
};

} // namespace hlx::data
