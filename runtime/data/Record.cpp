#include "runtime/data/Record.h"

#include "runtime/data/Fields.h"
#include "runtime/support/LetterCase.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

using jinja::Value;

enum class Kind { Text, Completion, Messages, Question };

/// One way to write a record.
struct Form {
  Kind kind;
  std::string key;
  /// Empty if `key` holds it all.
  std::string answerKey;
};

/// A record that has several takes the first.
std::vector<Form> formsOf(const Columns &columns) {
  auto either = [](const std::string &named, const char *usual) { return named.empty() ? usual : named; };
  std::vector<Form> forms;
  if (!columns.text.empty())
    forms.push_back({Kind::Text, columns.text});
  if (!columns.prompt.empty() || !columns.completion.empty())
    forms.push_back({Kind::Completion, either(columns.prompt, "prompt"), either(columns.completion, "completion")});
  if (!columns.messages.empty())
    forms.push_back({Kind::Messages, columns.messages});
  if (!columns.user.empty() || !columns.assistant.empty())
    forms.push_back({Kind::Question, either(columns.user, "instruction"), either(columns.assistant, "output")});
  if (!forms.empty())
    return forms;
  return {{Kind::Text, "text"},
          {Kind::Completion, "prompt", "completion"},
          {Kind::Messages, "messages"},
          {Kind::Messages, "conversations"},
          {Kind::Question, "instruction", "output"}};
}

/// Alpaca's form.
Status addQuestion(Fields &fields, const Form &form, Conversation &conversation) {
  HLX_ASSIGN(std::string question, fields.takeText(form.key));
  if (form.key == "instruction") {
    HLX_ASSIGN(const std::string input, fields.takeText("input"));
    question += input.empty() ? "" : "\n\n" + input;
  }
  conversation.add("user", std::move(question));
  if (fields.has(form.answerKey)) {
    HLX_ASSIGN(std::string answer, fields.takeText(form.answerKey));
    conversation.add("assistant", std::move(answer));
  }
  return {};
}

Result<Conversation> readConversation(Fields &fields, const Form &form) {
  Conversation conversation;
  HLX_TRY(form.kind == Kind::Question ? addQuestion(fields, form, conversation)
                                      : fields.takeMessages(form.key, conversation));
  if (form.kind == Kind::Completion) {
    conversation.promptMessages = conversation.messages.size();
    if (fields.has(form.answerKey))
      HLX_TRY(fields.takeMessages(form.answerKey, conversation));
  }
  // A record's `messages` are complete. The other forms keep the system prompt apart.
  if (form.key != "messages" && form.kind != Kind::Completion)
    HLX_TRY(fields.takeSystemPrompt(conversation));
  HLX_TRY(fields.takeSettings(conversation));
  return conversation;
}

Result<Record> readAs(Fields &fields, const Form &form) {
  Record record;
  HLX_ASSIGN(const Value first, fields.take(form.key));
  if (form.kind == Kind::Text) {
    HLX_ASSIGN(record.text, fields.takeText(form.key));
  } else if (form.kind == Kind::Completion && !first.is(Value::List)) {
    HLX_ASSIGN(record.prompt, fields.takeText(form.key));
    HLX_ASSIGN(record.text, fields.takeText(form.answerKey));
  } else {
    HLX_ASSIGN(record.conversation, readConversation(fields, form));
  }
  record.otherKeys = fields.others();
  return record;
}

Status explainMismatch(const Fields &fields, const Columns &columns) {
  if (fields.has("chosen") || !columns.chosen.empty())
    return Status::error("training on 'chosen' and 'rejected' needs a plan that was compiled with --loss dpo");
  for (const Form &form : formsOf(columns)) {
    for (const std::string &key : {form.key, form.answerKey})
      if (!key.empty() && fields.hasNull(key))
        return Status::error(inQuotes(key), " is null");
    if (!form.answerKey.empty() && fields.has(form.key) != fields.has(form.answerKey)) {
      const bool lacksAnswer = fields.has(form.key);
      return Status::error("the record has ", inQuotes(lacksAnswer ? form.key : form.answerKey), " but no ",
                           inQuotes(lacksAnswer ? form.answerKey : form.key));
    }
  }
  const std::vector<std::string> keys = fields.others();
  return Status::error("the record has no ", describeForms(columns),
                       keys.empty() ? "" : "; its first key is " + inQuotes(keys[0]));
}

bool isOneOf(const std::string &key, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return isSameName(key, name); });
}

} // namespace

Result<Record> readRecord(const Value &value, const Columns &columns, bool needsAnswer) {
  HLX_ASSIGN(Fields fields, Fields::of(value));
  const std::vector<Form> forms = formsOf(columns);
  if (forms.size() > 1 && fields.has("text") && (fields.has("prompt") || fields.has("completion")))
    return Status::error("the record has both 'text' and '", fields.has("prompt") ? "prompt" : "completion",
                         "'; choose with --text-column or --prompt-column");
  for (const Form &form : forms)
    if (fields.has(form.key) && (form.answerKey.empty() || fields.has(form.answerKey)))
      return readAs(fields, form);
  for (const Form &form : forms)
    if (fields.has(form.key) && !needsAnswer)
      return readAs(fields, form);
  return explainMismatch(fields, columns);
}

bool namesARecord(std::span<const std::string> names, const Columns &columns) {
  // Those of preferences and of a classifier's texts, and then those of the forms.
  std::vector<std::string> keys{columns.chosen.empty() ? "chosen" : columns.chosen};
  if (columns.text.empty())
    keys.insert(keys.end(), std::begin(kClassifiedTextKeys), std::end(kClassifiedTextKeys));
  for (const Form &form : formsOf(columns))
    keys.push_back(form.key);
  return std::ranges::find_first_of(names, keys, isSameName) != names.end();
}

std::string describeForms(const Columns &columns) {
  const std::vector<Form> forms = formsOf(columns);
  std::string text;
  for (const Form &form : forms)
    text += joined(text.empty() ? "" : ", nor ", inQuotes(form.key),
                   form.answerKey.empty() ? "" : " and " + inQuotes(form.answerKey));
  return forms.size() == 1 ? text : text + " (--text-column and its like name others)";
}

std::vector<std::string> describeOtherKeys(std::span<const std::string> keys) {
  std::vector<std::string> notes, harmless;
  for (const std::string &key : keys)
    if (lowered(key).find("label") != key.npos ||
        isOneOf(key, {"class", "category", "target", "sentiment", "score", "rating", "y"}))
      notes.push_back(joined("warning: the key ", inQuotes(key),
                             " is not used: the model learns to continue the text, not to classify it; "
                             "to teach it that value as text, use --prompt-column and --completion-column"));
    else if (isOneOf(key, {"messages", "conversations", "output", "response", "answer", "summary", "chosen", "rejected",
                           "history", "system"}))
      notes.push_back(joined("warning: the key ", inQuotes(key),
                             " is not used; --messages-column, --assistant-column and their like choose what is"));
    else
      harmless.push_back(key);
  if (!harmless.empty())
    notes.push_back("note: passing over the keys " + commaSeparated(harmless, inQuotes));
  return notes;
}

} // namespace hlx::data
