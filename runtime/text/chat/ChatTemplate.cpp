#include "runtime/text/chat/ChatTemplate.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/Lists.h"
#include "runtime/support/RandomBits.h"
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

#include <algorithm>

namespace hlx {
namespace {

/// After `start` and `end` have been set.
constexpr const char *kChatMl = R"({%- if tools %}
  {{- raise_exception('The built-in ChatML template takes no tools.') }}
{%- endif %}
{{- start }}
{%- for message in messages %}
  {%- if message.tool_calls or message.content is not string %}
    {{- raise_exception('The built-in ChatML template takes only text.') }}
  {%- endif %}
  {{- '<|im_start|>' + message.role + '\n' + message.content + end + '\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
{%- endif %}
)";

/// A turn must end with one token for generation to stop there, so the model's own stands in for a missing <|im_end|>.
std::string chatMlFor(const PlanTokenizer &tokens) {
  std::string start, end = "<|im_end|>";
  for (int32_t id : tokens.tokenizer->prefix())
    start += tokens.tokenizer->bytesOf(id);
  if (tokens.tokenizer->addedToken(end) < 0 && !tokens.endTokens.empty())
    if (const std::string_view own = tokens.tokenizer->bytesOf(tokens.endTokens.front()); !own.empty())
      end = own;
  return joined("{%- set start, end = ", jsonString(start), ", ", jsonString(end), " %}\n", kChatMl);
}

/// Templates write the date, but not the time.
std::string today() { return std::string(jinja::Template::parse("{{ strftime_now('%F') }}")->render({})->view()); }

} // namespace

Result<std::string> readChatTemplate(const PlanTokenizer &tokens, const std::string &choice) {
  if (auto named = tokens.config.chatTemplates.find(choice); named != tokens.config.chatTemplates.end())
    return named->second;
  if (choice == "chatml")
    return chatMlFor(tokens);
  const Result<SharedBytes> file = mapFile(choice);
  if (!file.ok())
    return Status::error(file.status().message(),
                         "; --chat-template takes a Jinja file, chatml, or the name of one of the model's templates");
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  const std::string_view source =
      file->text().substr(file->text().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (utf8::findInvalid(source) || source.find("messages") == source.npos)
    return Status::error(inQuotes(choice), " is no chat template: expected Jinja in UTF-8 that uses `messages`");
  return std::string(source);
}

Result<ChatTemplate> ChatTemplate::load(const PlanTokenizer &tokens, const std::string &choice) {
  const std::map<std::string, std::string> &own = tokens.config.chatTemplates;
  if (choice.empty() && own.empty())
    return Status::error(
        "the model has no chat template; give one with --chat-template FILE, or --chat-template chatml");
  if (choice.empty() && !own.contains("default"))
    return Status::error("the model has no default chat template; choose with --chat-template among ",
                         commaSeparated(own, [](const auto &named) { return inQuotes(named.first); }));
  ChatTemplate loaded;
  loaded.tokens = tokens;
  HLX_ASSIGN(std::string source, readChatTemplate(tokens, choice.empty() ? "default" : choice));
  HLX_TRY(loaded.addVariant(source));
  if (choice.empty() && own.contains("tool_use"))
    HLX_TRY(loaded.addVariant(own.at("tool_use")));
  return loaded;
}

Status ChatTemplate::addVariant(const std::string &source) {
  const Result<jinja::Template> parsed = jinja::Template::parse(source);
  if (!parsed.ok())
    return Status::error("cannot read the chat template: ", parsed.status().message());
  const bool isForTools = !variants.empty();
  auto renderSample = [&](Conversation sample, bool withGenerationPrompt) {
    if (isForTools)
      sample.variables.emplace_back("tools", jinja::Items());
    return renderWith(*parsed, sample, withGenerationPrompt);
  };
  variants.push_back({*parsed, TurnFinder(tokens, renderSample)});
  const bool writesDate = source.find("strftime_now") != source.npos;
  sourceChecksum = randomBits(sourceChecksum, hlx::checksum(writesDate ? source + today() : source));
  return {};
}

const ChatTemplate::Variant &ChatTemplate::variantFor(const Conversation &conversation) const {
  const bool hasTools =
      std::ranges::any_of(conversation.variables, [](const auto &variable) { return variable.first == "tools"; });
  return hasTools ? variants.back() : variants.front();
}

Result<jinja::Text> ChatTemplate::renderWith(const jinja::Template &parsed, const Conversation &conversation,
                                             bool withGenerationPrompt) const {
  jinja::Variables variables = {{"tools", nullptr}, {"documents", nullptr}};
  variables.insert(variables.end(), tokens.config.namedTokens.begin(), tokens.config.namedTokens.end());
  variables.insert(variables.end(), conversation.variables.begin(), conversation.variables.end());
  variables.emplace_back("messages", withOrigins(conversation));
  variables.emplace_back("add_generation_prompt", withGenerationPrompt);
  Result<jinja::Text> text = parsed.render(variables);
  if (!text.ok())
    return Status::error("the chat template refuses the conversation: ", text.status().message());
  return text;
}

Result<jinja::Text> ChatTemplate::render(const Conversation &conversation, bool withGenerationPrompt) const {
  return renderWith(variantFor(conversation).parsed, conversation, withGenerationPrompt);
}

Result<std::vector<int32_t>> ChatTemplate::encodePrompt(const Conversation &conversation) const {
  HLX_ASSIGN(jinja::Text text, render(conversation, true));
  EncodedText encoded;
  HLX_TRY(tokens.tokenizer->encode({text.view()}, encoded));
  return std::move(encoded.ids);
}

Result<EncodedText> ChatTemplate::encodeForTraining(const Conversation &conversation,
                                                    const Tokenizer &tokenizer) const {
  HLX_ASSIGN(jinja::Text text, render(conversation, false));
  const std::string marks = variantFor(conversation).turns.markTrained(conversation, text);
  EncodedText encoded;
  HLX_TRY(tokenizer.encode({.text = text.view(), .marks = marks}, encoded));
  return encoded;
}

} // namespace hlx
