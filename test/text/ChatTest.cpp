#include "runtime/support/Text.h"
#include "runtime/text/chat/ChatTemplate.h"
#include "runtime/text/learning/LearnTokenizer.h"
#include "test/support/Expect.h"

namespace hlx {
namespace {

using test::failsWith;
using test::must;

/// Every byte is a token, so that the tests see the very bytes that are trained.
PlanTokenizer modelWith(const std::string &templates) {
  const std::vector<std::string> special = {"</s>", "<s>", "<turn>", "<end>", "[/RESULT]"};
  return must(PlanTokenizer::parse(writeTokenizerJson(special, {}),
                                   R"({"bos_token": "<s>", "eos_token": "</s>", "chat_template": )" + templates + "}",
                                   {}, "t"));
}

/// With what is trained between « and ».
std::string show(const ChatTemplate &chat, const PlanTokenizer &model, const std::string &json) {
  const EncodedText encoded = must(chat.encodeForTraining(must(Conversation::parse(json)), *model.tokenizer));
  std::string text;
  for (size_t i = 0; i < encoded.ids.size(); ++i) {
    const bool opens = encoded.marks[i] && (i == 0 || !encoded.marks[i - 1]);
    const bool closes = encoded.marks[i] && (i + 1 == encoded.ids.size() || !encoded.marks[i + 1]);
    text += joined(opens ? "«" : "", model.tokenizer->bytesOf(encoded.ids[i]), closes ? "»" : "");
  }
  return text;
}

std::string show(const std::string &source, const std::string &messages) {
  const PlanTokenizer model = modelWith(jsonString(source));
  return show(must(ChatTemplate::load(model)), model, R"({"messages": [)" + messages + "]}");
}

std::string say(const char *role, const char *content) {
  return joined(R"({"role": ")", role, R"(", "content": )", jsonString(content), "}");
}
std::string exchange(const char *question, const char *answer) {
  return say("user", question) + ", " + say("assistant", answer);
}

const std::string kCall = R"({"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"n": 1}}]})";

/// Ends a turn with a token other than `eos_token`, and keeps only the last turn's reasoning.
const std::string kWithHeaders = R"({% for m in messages -%}
<turn>{{ m.role }}:{{ (m.content or '' if loop.last else (m.content or '').split('!')[-1]) | trim }}
{%- for call in m.tool_calls %}call {{ call | tojson }}{% endfor %}<end>;
{%- endfor %}{{ '<turn>assistant:' if add_generation_prompt }})";

/// Has no generation prompt, and moves the system prompt to the last question.
const std::string kWithBrackets = R"(<s>{% for m in messages if m.role != 'system' %}
{% if m.role == 'user' %}[Q]{{ messages[0].content if messages[0].role == 'system' and loop.revindex <= 2 }}{{ m.content }}[/Q]
{%- elif m.role == 'tool' %}{{ m.content }}[/RESULT]
{%- else %}{{ m.tool_calls | tojson if m.tool_calls else m.content }}{{ eos_token }}{% endif %}{% endfor %})";

TEST(Chat, TrainsAnswersAndTheTokenThatEndsThem) {
  EXPECT_EQ(show(kWithHeaders, exchange("assistant:", "user") + ", " + say("user", "a")),
            "<turn>user:assistant:<end>;<turn>assistant:«user<end>»;<turn>user:a<end>;");
  EXPECT_EQ(show(kWithHeaders, exchange("q", "a<end>b")), "<turn>user:q<end>;<turn>assistant:«a<end>b<end>»;");
  EXPECT_EQ(must(ChatTemplate::load(modelWith(jsonString(kWithHeaders)))).endTokens(), (std::vector<int32_t>{0, 3}));
}

TEST(Chat, FollowsTextThatTheTemplateRewritesOrMoves) {
  EXPECT_EQ(show(kWithHeaders, exchange("q", "hm! a ") + ", " + exchange("r", "hm! b")),
            "<turn>user:q<end>;<turn>assistant:«a<end>»;<turn>user:r<end>;<turn>assistant:«hm! b<end>»;");
  EXPECT_EQ(show(kWithBrackets, say("system", "S") + ", " + exchange("q", "") + ", " + exchange("r", "b")),
            "<s>[Q]q[/Q]«</s>»[Q]Sr[/Q]«b</s>»");
}

TEST(Chat, TrainsTheEndOfAnEmptyAnswer) {
  EXPECT_EQ(show(kWithHeaders, exchange("", " ") + ", " + exchange("", "")),
            "<turn>user:<end>;<turn>assistant:«<end>»;<turn>user:<end>;<turn>assistant:«<end>»;");
}

TEST(Chat, TrainsToolCallsButNotTheirResults) {
  const std::string messages = say("user", "q") + ", " + kCall + ", " + say("tool", "r") + ", " + kCall;
  const std::string call = R"({"name": "f", "arguments": {"n": 1}})";
  EXPECT_EQ(show(kWithHeaders, messages), joined("<turn>user:q<end>;<turn>assistant:«call ", call,
                                                 "<end>»;<turn>tool:r<end>;<turn>assistant:«call ", call, "<end>»;"));
  EXPECT_EQ(show(kWithBrackets, messages), joined("<s>[Q]q[/Q]«[", call, "]</s>»r[/RESULT]«[", call, "]</s>»"));
}

TEST(Chat, TakesATemplateWithoutSpecialTokens) {
  EXPECT_EQ(show("{% for m in messages %}{{ m.role }}: {{ m.content }}##{% endfor %}{{ 'assistant:' if "
                 "add_generation_prompt }}",
                 exchange("q", "a") + ", " + exchange("r", "b")),
            "user: q##assistant:« a##»user: r##assistant:« b##»");
}

TEST(Chat, ReadsShareGptAndLeavesOutAnswersWithoutWeight) {
  EXPECT_EQ(show(kWithBrackets, R"({"from": "human", "value": "q"}, {"from": "gpt", "value": "a", "weight": 0},
                                   {"from": "human", "value": "r"}, {"from": "gpt", "value": "b"})"),
            "<s>[Q]q[/Q]a</s>[Q]r[/Q]«b</s>»");
}

TEST(Chat, ChoosesTheTemplate) {
  const PlanTokenizer model = modelWith(
      R"([{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "{{ tools }}{{ mood }}"}])");
  const std::string messages = R"({"messages": [)" + exchange("q", "a") + "]";
  const ChatTemplate own = must(ChatTemplate::load(model));
  EXPECT_EQ(show(own, model, messages + "}"), "plain");
  EXPECT_EQ(show(own, model, messages + R"(, "tools": "[1]", "chat_template_kwargs": {"mood": "!"}})"), "[1]!");
  EXPECT_EQ(show(must(ChatTemplate::load(model, "chatml")), model, messages + "}"),
            "<|im_start|>user\nq</s>\n<|im_start|>assistant\n«a</s>»\n");
  EXPECT_TRUE(failsWith(ChatTemplate::load(modelWith("null")), "--chat-template chatml"));
  EXPECT_TRUE(failsWith(ChatTemplate::load(model, "absent.jinja"), "absent.jinja"));
}

TEST(Chat, APromptEndsWithTheAssistantsHeader) {
  const PlanTokenizer model = modelWith(jsonString(kWithHeaders));
  Conversation conversation;
  conversation.add("user", "q");
  EXPECT_EQ(must(must(ChatTemplate::load(model)).encodePrompt(conversation)),
            must(model.encodePrompt("<turn>user:q<end>;<turn>assistant:")));
}

TEST(Chat, RefusesBadMessages) {
  const std::pair<const char *, const char *> cases[] = {
      {"[]", "at least one"},
      {"[1]", "message 1 is an integer"},
      {R"([{"content": "a"}])", "no string 'role'"},
      {R"([{"role": "user", "text": "a"}])", "no 'content'"},
      {R"([{"role": "user", "content": "a", "weight": 0.5}])", "'weight'"}};
  for (auto [messages, cause] : cases)
    EXPECT_TRUE(failsWith(Conversation::parse(joined(R"({"messages": )", messages, "}")), cause));
}

} // namespace
} // namespace hlx
