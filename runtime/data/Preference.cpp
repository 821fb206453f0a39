#include "runtime/data/Preference.h"

#include "runtime/data/Fields.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

using jinja::Value;
using Pair = std::array<Record, 2>;
using AnswerKeys = std::array<std::string, 2>;

/// Without a prompt, the answers hold it: it ends before the word in which they first differ.
Result<Pair> readTexts(Fields &fields, const std::string &promptKey, const AnswerKeys &keys) {
  HLX_ASSIGN(std::string prompt, fields.takeText(promptKey));
  HLX_ASSIGN(const std::string chosen, fields.takeText(keys[0]));
  HLX_ASSIGN(const std::string rejected, fields.takeText(keys[1]));
  size_t start = 0;
  if (!fields.has(promptKey)) {
    const size_t common = std::ranges::mismatch(chosen, rejected).in1 - chosen.begin();
    const size_t space = chosen.find_last_of(" \n", std::max<size_t>(common, 1) - 1);
    start = common == 0 || space == chosen.npos ? 0 : space + (chosen[space] == '\n');
    prompt = chosen.substr(0, start);
  }
  return Pair{Record{prompt, chosen.substr(start)}, Record{prompt, rejected.substr(start)}};
}

/// A string or one message stands for a list of one.
Status takeTurns(Fields &fields, const std::string &key, const char *role, Conversation &conversation) {
  HLX_ASSIGN(const Value value, fields.take(key));
  if (value.is(Value::String)) {
    conversation.add(role, std::string(value.view()));
    return {};
  }
  const Status status = conversation.addAll(value.is(Value::Dict) ? Value(jinja::Items(1, value)) : value);
  return status.ok() ? status : Status::error("in ", inQuotes(key), ", ", status.message());
}

Result<Pair> readConversations(Fields &fields, const std::string &promptKey, const AnswerKeys &keys) {
  Conversation prompt, answers[2];
  for (size_t side = 0; side < 2; ++side)
    HLX_TRY(takeTurns(fields, keys[side], "assistant", answers[side]));
  size_t common = 0;
  if (!answers[0].isAnswer(0)) {
    // Each answer is a whole conversation, which any prompt only repeats.
    const jinja::Items &chosen = answers[0].messages, &rejected = answers[1].messages;
    while (common + 1 < std::min(chosen.size(), rejected.size()) && jinja::areEqual(chosen[common], rejected[common]))
      prompt.messages.push_back(chosen[common++]);
    HLX_TRY(fields.take(promptKey).status());
  } else if (fields.has(promptKey)) {
    HLX_TRY(takeTurns(fields, promptKey, "user", prompt));
  }
  if (prompt.messages.empty())
    return Status::error("the record has no ", inQuotes(promptKey), ", and ", inQuotes(keys[0]), " and ",
                         inQuotes(keys[1]), " do not begin with the same messages");
  HLX_TRY(fields.takeSystemPrompt(prompt));
  HLX_TRY(fields.takeSettings(prompt));
  prompt.promptMessages = prompt.messages.size();

  Pair pair;
  for (size_t side = 0; side < 2; ++side) {
    jinja::Items &messages = pair[side].conversation.emplace(prompt).messages;
    messages.insert(messages.end(), answers[side].messages.begin() + common, answers[side].messages.end());
  }
  return pair;
}

std::string promptKeyOf(const Fields &fields, const Columns &columns) {
  for (const std::string &named : {columns.prompt, columns.user, columns.messages})
    if (!named.empty())
      return named;
  for (const char *usual : {"prompt", "conversations", "question", "instruction"})
    if (fields.has(usual))
      return usual;
  return "prompt";
}

} // namespace

Result<Pair> readPreference(const Value &value, const Columns &columns) {
  HLX_ASSIGN(Fields fields, Fields::of(value));
  const AnswerKeys keys{columns.chosen.empty() ? "chosen" : columns.chosen,
                        columns.rejected.empty() ? "rejected" : columns.rejected};
  for (const std::string &key : {keys[0], keys[1], columns.prompt, columns.user, columns.messages})
    if (!key.empty() && !fields.has(key))
      return Status::error("the record has no ", inQuotes(key), ", which a plan with --loss dpo needs");

  const std::string promptKey = promptKeyOf(fields, columns);
  bool isText = promptKey == "prompt" || promptKey == columns.prompt;
  for (const std::string &key : {promptKey, keys[0], keys[1]}) {
    HLX_ASSIGN(const Value part, fields.take(key));
    isText &= !part.is(Value::List) && !part.is(Value::Dict);
  }
  HLX_ASSIGN(Pair pair, isText && columns.user.empty() ? readTexts(fields, promptKey, keys)
                                                       : readConversations(fields, promptKey, keys));
  pair[0].otherKeys = fields.others();
  return pair;
}

} // namespace hlx::data
