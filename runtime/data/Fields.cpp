#include "runtime/data/Fields.h"

#include "runtime/support/LetterCase.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {

using jinja::Value;

bool isSameName(std::string_view first, std::string_view second) {
  return first.size() == second.size() && lowered(std::string(first)) == lowered(std::string(second));
}

Result<Fields> Fields::of(const Value &record) {
  if (!record.is(Value::Dict))
    return Status::error("found ", record.describe(), R"(, but a record must be an object such as {"text": "..."})");
  return Fields(record.entries());
}

size_t Fields::find(std::string_view key, size_t from) const {
  auto matches = [&](const auto &entry) { return entry.second.isGiven() && isSameName(entry.first.view(), key); };
  return std::find_if(entries->begin() + from, entries->end(), matches) - entries->begin();
}

bool Fields::hasNull(std::string_view key) const {
  return std::ranges::any_of(
      *entries, [&](const auto &entry) { return !entry.second.isGiven() && isSameName(entry.first.view(), key); });
}

Result<Value> Fields::take(std::string_view key) {
  const size_t index = find(key, 0);
  if (index == entries->size())
    return Value();
  if (find(key, index + 1) < entries->size())
    return Status::error("the key ", inQuotes(key), " appears twice");
  isTaken[index] = true;
  return (*entries)[index].second;
}

Result<std::string> Fields::takeText(std::string_view key) {
  HLX_ASSIGN(const Value value, take(key));
  if (value.isGiven() && !value.is(Value::String))
    return Status::error(inQuotes(key), " is ", value.describe(), ", but must be a string");
  return std::string(value.isGiven() ? value.view() : "");
}

Status Fields::takeMessages(std::string_view key, Conversation &conversation) {
  HLX_ASSIGN(const Value list, take(key));
  if (Status status = conversation.addAll(list); !status.ok())
    return Status::error("in ", inQuotes(key), ", ", status.message());
  return {};
}

Status Fields::takeSystemPrompt(Conversation &conversation) {
  if (conversation.messages[0].find("role")->view() == "system")
    return {};
  HLX_ASSIGN(std::string system, takeText("system"));
  if (!system.empty()) {
    conversation.add("system", std::move(system));
    std::ranges::rotate(conversation.messages, conversation.messages.end() - 1);
  }
  return {};
}

Status Fields::takeSettings(Conversation &conversation) {
  for (const char *key : Conversation::kSettingKeys) {
    HLX_ASSIGN(const Value setting, take(key));
    HLX_TRY(conversation.addSetting(key, setting));
  }
  return {};
}

std::vector<std::string> Fields::others() const {
  std::vector<std::string> keys;
  for (size_t i = 0; i < entries->size(); ++i)
    if (const auto &[key, value] = (*entries)[i]; !isTaken[i] && value.isGiven() && key.isTrue())
      keys.emplace_back(key.view());
  return keys;
}

} // namespace hlx::data
