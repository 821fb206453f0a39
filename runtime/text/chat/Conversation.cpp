#include "runtime/text/chat/Conversation.h"

#include "runtime/support/LetterCase.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

using jinja::Entries;
using jinja::Value;

bool hasText(const Value &object, const char *key) { return object.find(key) && object.find(key)->is(Value::String); }

/// The value of a `function_call` turn is one call, or a list of them.
Result<Value> toolCallsOf(const Value &value) {
  HLX_ASSIGN(Value parsed, unquoted(value));
  jinja::Items calls = parsed.is(Value::List) ? parsed.items() : jinja::Items(1, parsed);
  for (Value &call : calls)
    call = Entries{{"type", "function"}, {"function", call}};
  return Value(std::move(calls));
}

Result<Value> fromShareGpt(const Value &turn) {
  const std::string speaker = lowered(std::string(turn.find("from")->view()));
  const Value *value = turn.find("value");
  if (!value)
    return Status::error("has no 'value'");
  const bool callsTools = speaker == "function_call";
  const std::string role = speaker == "human"               ? "user"
                           : speaker == "gpt" || callsTools ? "assistant"
                           : speaker == "observation"       ? "tool"
                                                            : speaker;
  Entries entries = {{"role", role}, {"content", callsTools ? "" : *value}};
  if (callsTools) {
    HLX_ASSIGN(Value calls, toolCallsOf(*value));
    entries.emplace_back("tool_calls", calls);
  }
  if (const Value *weight = turn.find("weight"))
    entries.emplace_back("weight", *weight);
  return Value(std::move(entries));
}

Result<Value> readMessage(const Value &message) {
  if (!message.is(Value::Dict))
    return Status::error("is ", message.describe(), ", but must be an object with 'role' and 'content'");
  if (const Value *weight = message.find("weight");
      weight && weight->isGiven() && !(weight->isNumber() && (weight->number() == 0 || weight->number() == 1)))
    return Status::error("has a 'weight' other than 0 or 1");
  if (!hasText(message, "role"))
    return hasText(message, "from") ? fromShareGpt(message) : Status::error("has no string 'role'");
  // A template would write nothing, or "None", in its place.
  for (const char *key : {"content", "tool_calls", "function_call", "tool_responses", "tool_results"})
    if (const Value *value = message.find(key); value && value->isGiven())
      return message;
  return Status::error("has no 'content'");
}

} // namespace

Result<Value> unquoted(const Value &value) {
  if (!value.is(Value::String))
    return value;
  return value.isTrue() ? jinja::parseJson(value.view()) : Value(nullptr);
}

Result<Conversation> Conversation::parse(std::string_view json) {
  HLX_ASSIGN(Value root, jinja::parseJson(json));
  const Value *list = root.is(Value::Dict) ? root.find("messages") : nullptr;
  if (!list)
    return Status::error("expected an object with 'messages'");
  Conversation conversation;
  HLX_TRY(conversation.addAll(*list));
  for (const char *key : kSettingKeys)
    if (const Value *value = root.find(key))
      HLX_TRY(conversation.addSetting(key, *value));
  return conversation;
}

void Conversation::add(std::string role, std::string content) {
  messages.emplace_back(Entries{{"role", std::move(role)}, {"content", std::move(content)}});
}

Status Conversation::addAll(const Value &list) {
  const Result<Value> parsed = unquoted(list);
  if (!parsed.ok())
    return Status::error("the messages are a string that is ", parsed.status().message());
  if (!parsed->is(Value::List) || !parsed->isTrue())
    return Status::error("the messages must be a list of at least one");
  for (const Value &item : parsed->items()) {
    Result<Value> message = readMessage(item);
    if (!message.ok())
      return Status::error("message ", &item - parsed->items().data() + 1, " ", message.status().message());
    messages.push_back(std::move(*message));
  }
  return {};
}

Status Conversation::addSetting(std::string_view key, const Value &value) {
  const Result<Value> parsed = unquoted(value);
  if (!parsed.ok())
    return Status::error(inQuotes(key), " is a string that is ", parsed.status().message());
  if (!parsed->isGiven())
    return {};
  const bool holdsVariables = key == "chat_template_kwargs";
  if (!parsed->is(holdsVariables ? Value::Dict : Value::List))
    return Status::error(inQuotes(key), " is ", parsed->describe(), ", but must be ",
                         holdsVariables ? "an object" : "a list");
  if (!holdsVariables)
    variables.emplace_back(key, *parsed);
  else
    for (const auto &[name, variable] : parsed->entries())
      variables.emplace_back(name.view(), variable);
  return {};
}

bool Conversation::isAnswer(size_t index) const {
  const std::string_view role = messages[index].find("role")->view();
  return role == "assistant" || role == "model";
}

bool Conversation::isTrained(size_t index) const {
  const Value *weight = messages[index].find("weight");
  return index >= promptMessages && isAnswer(index) && (!weight || !weight->isGiven() || weight->isTrue());
}

} // namespace hlx
