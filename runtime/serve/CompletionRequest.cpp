#include "runtime/serve/CompletionRequest.h"

#include "runtime/serve/ApiError.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace hlx::serve {
namespace {

using jinja::Value;

constexpr int64_t kMaxChoices = 128, kMaxAlternatives = 20, kMaxStopStrings = 16, kMaxStopBytes = 1024;
/// The protocol's default on the route for completions.
constexpr int64_t kCompletionTokens = 16;

template <typename... Parts>
ApiError badValue(std::string_view key, const Parts &...cause) {
  return {ApiError::BadRequest, joined(inQuotes(key), " ", cause...), std::string(key)};
}

template <typename T>
T orRefuse(Result<T> result, const char *key) {
  if (!result.ok())
    throw ApiError(ApiError::BadRequest, result.status().message(), key);
  return std::move(*result);
}

/// Undefined if it is absent or null.
Value member(const Value &object, std::string_view key) {
  const Value *found = object.is(Value::Dict) ? object.find(key) : nullptr;
  return found && found->isGiven() ? *found : Value();
}

double numberOr(const Value &body, const char *key, double otherwise) {
  const Value value = member(body, key);
  if (value.isGiven() && !value.is(Value::Integer) && !value.is(Value::Float))
    throw badValue(key, "is ", value.describe(), ", but must be a number");
  return value.isGiven() ? value.number() : otherwise;
}

std::optional<int64_t> wholeNumber(const Value &body, const char *key, int64_t least, int64_t most) {
  const Value value = member(body, key);
  if (!value.isGiven())
    return std::nullopt;
  const double number = numberOr(body, key, 0);
  if (number != std::floor(number) || number < double(least) || number > double(most))
    throw badValue(key, "must be a whole number from ", least, " to ", most);
  return value.is(Value::Integer) ? value.integer() : static_cast<int64_t>(std::min(number, 0x1p62));
}

bool flag(const Value &body, const char *key) {
  const Value value = member(body, key);
  if (value.isGiven() && !value.is(Value::Boolean))
    throw badValue(key, "is ", value.describe(), ", but must be true or false");
  return value.isTrue();
}

/// An answer that ignored any of these would look right and be wrong.
void refuseWhatIsLacking(const Value &body) {
  auto isOneOf = [](const Value &value, std::initializer_list<std::string_view> words) {
    return !value.isGiven() || (value.is(Value::String) && std::ranges::count(words, value.view()) > 0);
  };
  for (const char *key : {"logit_bias", "suffix", "audio", "functions"})
    if (member(body, key).isTrue())
      throw badValue(key, "is not supported");
  if (!isOneOf(member(member(body, "response_format"), "type"), {"text"}))
    throw badValue("response_format", "is not supported, except for plain text");
  if (!isOneOf(member(body, "tool_choice"), {"auto", "none"}))
    throw badValue("tool_choice", "cannot force a call; give 'auto' or 'none'");
  if (numberOr(body, "best_of", 1) > numberOr(body, "n", 1))
    throw badValue("best_of", "is not supported");
}

std::vector<std::string> readStopStrings(const Value &stop) {
  const jinja::Items items = stop.is(Value::List) ? stop.items() : jinja::Items(stop.isGiven(), stop);
  std::vector<std::string> strings;
  for (const Value &item : items) {
    if (!item.is(Value::String) || std::ssize(item.view()) > kMaxStopBytes || std::ssize(items) > kMaxStopStrings)
      throw badValue("stop", "must be up to ", kMaxStopStrings, " strings of up to ", kMaxStopBytes, " bytes");
    if (item.isTrue())
      strings.emplace_back(item.view());
  }
  return strings;
}

/// Templates know a message's content as one string, and the role `developer` as `system`.
Value asTemplatesKnowIt(const Value &message) {
  if (!message.is(Value::Dict))
    return message;
  jinja::Entries entries = message.entries();
  if (jinja::areEqual(member(message, "role"), "developer"))
    jinja::setEntry(entries, "role", "system");
  const Value content = member(message, "content");
  if (content.is(Value::List)) {
    std::string text;
    for (const Value &part : content.items()) {
      if (!member(part, "text").is(Value::String))
        throw badValue("messages", "has a part that is not text, and the model takes only text");
      text += member(part, "text").view();
    }
    jinja::setEntry(entries, "content", std::move(text));
  } else if (content.isGiven() && !content.is(Value::String)) {
    throw badValue("messages", "has a content that is ", content.describe(), ", but must be a string or a list");
  }
  return entries;
}

std::vector<int32_t> readTokenIds(const jinja::Items &items) {
  std::vector<int32_t> ids;
  for (const Value &item : items) {
    if (!item.is(Value::Integer) || !std::in_range<int32_t>(item.integer()))
      throw badValue("prompt", "has ", item.describe(), " that is no token's id");
    ids.push_back(static_cast<int32_t>(item.integer()));
  }
  return ids;
}

} // namespace

RequestReader::Prompts RequestReader::readChat(const Value &body) const {
  const Value messages = member(body, "messages");
  if (!messages.is(Value::List))
    throw badValue("messages", "must be a list of messages");
  jinja::Items items;
  std::ranges::transform(messages.items(), std::back_inserter(items), asTemplatesKnowIt);
  Conversation conversation;
  if (Status status = conversation.addAll(std::move(items)); !status.ok())
    throw ApiError(ApiError::BadRequest, status.message(), "messages");
  const bool hidesTools = jinja::areEqual(member(body, "tool_choice"), "none");
  for (const std::string_view key : Conversation::kSettingKeys)
    if (Status status = key == "tools" && hidesTools ? Status() : conversation.addSetting(key, member(body, key));
        !status.ok())
      throw ApiError(ApiError::BadRequest, status.message(), std::string(key));

  const std::lock_guard lock(encoding);
  return {orRefuse(chatTemplate->encodePrompt(conversation), "messages")};
}

RequestReader::Prompts RequestReader::readPrompts(const Value &body) const {
  const Value given = member(body, "prompt");
  const bool isSeveral = given.is(Value::List) && given.isTrue() && !given.items().front().is(Value::Integer);
  const jinja::Items items = isSeveral ? given.items() : jinja::Items(1, given);
  if (std::ssize(items) > kMaxChoices)
    throw badValue("prompt", "may hold at most ", kMaxChoices, " prompts");
  Prompts prompts;
  const std::lock_guard lock(encoding);
  for (const Value &item : items) {
    if (!item.is(Value::String) && !item.is(Value::List))
      throw badValue("prompt", "must be a string, a list of token ids, or a list of either");
    prompts.push_back(item.is(Value::List) ? readTokenIds(item.items())
                                           : orRefuse(tokens.encodePrompt(item.view()), "prompt"));
  }
  return prompts;
}

TextRequest RequestReader::readSampling(Route route, const Value &body) const {
  TextRequest request =
      route == Route::Chat ? chatSampling : TextRequest{{.maxTokens = kCompletionTokens, .temperature = 1}};
  request.endTokens = route == Route::Chat ? chatTemplate->endTokens() : tokens.endTokens;
  if (flag(body, "ignore_eos"))
    request.endTokens.clear();
  for (const char *key : {"max_tokens", "max_completion_tokens"})
    request.maxTokens = wholeNumber(body, key, route == Route::Chat, INT32_MAX).value_or(request.maxTokens);
  // Other servers take -1 for no limit.
  request.topK = std::max<int64_t>(wholeNumber(body, "top_k", -1, INT32_MAX).value_or(request.topK), 0);
  request.seed = wholeNumber(body, "seed", INT64_MIN, INT64_MAX).value_or(std::random_device()());
  request.stopStrings = readStopStrings(member(body, "stop"));
  request.reusesCache = true;

  constexpr std::pair<const char *, double GenerationRequest::*> kNumbers[] = {
      {"temperature", &GenerationRequest::temperature},
      {"top_p", &GenerationRequest::topP},
      {"min_p", &GenerationRequest::minP},
      {"repetition_penalty", &GenerationRequest::repetitionPenalty},
      {"presence_penalty", &GenerationRequest::presencePenalty},
      {"frequency_penalty", &GenerationRequest::frequencyPenalty}};
  for (const auto &[key, field] : kNumbers) {
    request.*field = numberOr(body, key, request.*field);
    // The protocol allows a top-p of zero, which leaves the likeliest token.
    if (request.topP == 0)
      request.topP = std::numeric_limits<float>::min();
    orRefuse(generate::entriesFor(plan, request), key);
  }
  return request;
}

/// Going on past the context would lose the prompt's start, so an answer ends there.
void RequestReader::fitIntoContext(TextRequest &request, const char *promptKey) const {
  const int64_t room = generate::contextLength(plan) - std::ssize(request.prompt);
  if (Status status = generate::checkPrompt(plan, request.prompt); !status.ok())
    throw ApiError(ApiError::BadRequest, status.message(), promptKey, room < 0 ? "context_length_exceeded" : "");
  request.maxTokens = std::min(request.maxTokens, room + 1);
}

CompletionRequest RequestReader::read(Route route, std::string_view text) const {
  const Value body = orRefuse(jinja::parseJson(text), "");
  if (!body.is(Value::Dict))
    throw ApiError(ApiError::BadRequest, joined("the body is ", body.describe(), ", but must be a JSON object"));
  if (route == Route::Chat && !chatTemplate.ok())
    throw ApiError(ApiError::BadRequest, chatTemplate.status().message());
  refuseWhatIsLacking(body);

  CompletionRequest request{.route = route,
                            .choicesPerPrompt = static_cast<size_t>(wholeNumber(body, "n", 1, kMaxChoices).value_or(1)),
                            .streams = flag(body, "stream"),
                            .streamsUsage = flag(member(body, "stream_options"), "include_usage"),
                            .echoes = route == Route::Completion && flag(body, "echo")};
  if (route == Route::Completion)
    request.alternatives = wholeNumber(body, "logprobs", 0, kMaxAlternatives);
  else if (flag(body, "logprobs"))
    request.alternatives = wholeNumber(body, "top_logprobs", 0, kMaxAlternatives).value_or(0);

  TextRequest choice = readSampling(route, body);
  choice.scoresPrompt = request.echoes && request.alternatives;
  const uint64_t firstSeed = choice.seed;
  const Prompts prompts = route == Route::Chat ? readChat(body) : readPrompts(body);
  if (prompts.size() * request.choicesPerPrompt > kMaxChoices)
    throw badValue("n", "times the number of prompts may be at most ", kMaxChoices);
  for (const std::vector<int32_t> &prompt : prompts)
    for (size_t index = 0; index < request.choicesPerPrompt; ++index) {
      choice.prompt = prompt;
      choice.seed = firstSeed + index;
      fitIntoContext(request.choices.emplace_back(choice), route == Route::Chat ? "messages" : "prompt");
    }
  return request;
}

} // namespace hlx::serve
