#include "runtime/serve/Answer.h"

#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace hlx::serve {
namespace {

/// What the protocol gives for a token that cannot be drawn, since JSON has no infinity.
constexpr double kImpossible = -9999;

std::string randomId(const char *prefix) {
  std::random_device random;
  return formatted("%s-%08x%08x%08x", prefix, random(), random(), random());
}

size_t countCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// NaN, which a prompt's first token has, becomes null.
double bounded(double logProbability) { return logProbability < kImpossible ? kImpossible : logProbability; }

} // namespace

std::string textOf(const Json &json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json errorObject(const ApiError &error) {
  auto orNull = [](const std::string &text) { return text.empty() ? Json() : Json(text); };
  const char *type = error.status >= ApiError::Internal          ? "server_error"
                     : error.status == ApiError::TooManyRequests ? "rate_limit_error"
                                                                 : "invalid_request_error";
  return {
      {"error",
       {{"message", error.what()}, {"type", type}, {"param", orNull(error.parameter)}, {"code", orNull(error.code)}}}};
}

Answer::Answer(CompletionRequest given, const std::string &model, const Tokenizer &tokenizer)
    : request(std::move(given)), tokenizer(tokenizer), choices(request.choices.size()), unfinished(choices.size()) {
  const bool isChat = request.route == Route::Chat;
  header = {{"id", randomId(isChat ? "chatcmpl" : "cmpl")},
            {"object", !isChat           ? "text_completion"
                       : request.streams ? "chat.completion.chunk"
                                         : "chat.completion"},
            {"created", std::time(nullptr)},
            {"model", model}};
}

void Answer::startWithPrompt(Progress &progress) const {
  const std::vector<int32_t> &prompt = request.choices[progress.choice].prompt;
  progress.text.insert(0, tokenizer.decode(prompt));
  if (request.alternatives)
    progress.tokens.insert(progress.tokens.begin(), ScoredToken{{prompt.front(), NAN}});
}

Json Answer::add(Progress progress) {
  Choice &choice = choices[progress.choice];
  const bool isFirst = !std::exchange(choice.hasStarted, true);
  if (isFirst && request.echoes)
    startWithPrompt(progress);
  if (const std::optional<Result<GeneratedText>> &outcome = progress.outcome) {
    if (!outcome->ok())
      throw ApiError(ApiError::Internal, outcome->status().message());
    const GeneratedText &generated = **outcome;
    choice.finishReason = generated.stop == StopCause::MaxTokens ? "length" : "stop";
    completionTokens += generated.tokens.size() + (generated.stop == StopCause::EndToken);
    cachedTokens += progress.choice % request.choicesPerPrompt == 0 ? generated.cachedTokens : 0;
    --unfinished;
  }
  if (!request.streams) {
    choice.text += progress.text;
    std::ranges::move(progress.tokens, std::back_inserter(choice.tokens));
    return {};
  }
  Json described = describeChoice(progress.choice, progress.text, progress.tokens, choice.streamedCharacters);
  if (isFirst && request.route == Route::Chat)
    described["delta"]["role"] = "assistant";
  return envelope(Json::array({std::move(described)}));
}

Json Answer::chatLogProbabilities(std::span<const ScoredToken> tokens) const {
  auto describe = [&](const TokenChance &chance) {
    const std::string_view bytes = tokenizer.bytesOf(chance.token);
    return Json{{"token", bytes},
                {"logprob", bounded(chance.logProbability)},
                {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  };
  Json content = Json::array();
  for (const ScoredToken &token : tokens) {
    Json &alternatives = content.emplace_back(describe(token))["top_logprobs"] = Json::array();
    std::ranges::transform(token.alternatives, std::back_inserter(alternatives), describe);
  }
  return {{"content", std::move(content)}};
}

Json Answer::completionLogProbabilities(std::span<const ScoredToken> tokens, size_t &offset) const {
  Json texts = Json::array(), own = Json::array(), likeliest = Json::array(), offsets = Json::array();
  for (const ScoredToken &token : tokens) {
    texts.push_back(tokenizer.bytesOf(token.token));
    own.push_back(bounded(token.logProbability));
    offsets.push_back(offset);
    offset += countCharacters(tokenizer.decode({&token.token, 1}));
    Json &byText = likeliest.emplace_back();
    if (std::isnan(token.logProbability))
      continue;
    for (const TokenChance &chance : token.alternatives)
      byText.emplace(std::string(tokenizer.bytesOf(chance.token)), bounded(chance.logProbability));
    byText.emplace(texts.back().get<std::string>(), bounded(token.logProbability));
  }
  return {{"tokens", texts}, {"token_logprobs", own}, {"top_logprobs", likeliest}, {"text_offset", offsets}};
}

Json Answer::describeChoice(size_t index, const std::string &text, std::span<const ScoredToken> tokens,
                            size_t &offset) const {
  Json choice = {{"index", index}};
  if (request.route == Route::Completion)
    choice["text"] = text;
  else if (request.streams)
    choice["delta"] = {{"content", text}};
  else
    choice["message"] = {{"role", "assistant"}, {"content", text}};
  choice["logprobs"] = !request.alternatives          ? Json()
                       : request.route == Route::Chat ? chatLogProbabilities(tokens)
                                                      : completionLogProbabilities(tokens, offset);
  choice["finish_reason"] = choices[index].finishReason;
  return choice;
}

Json Answer::envelope(Json describedChoices) const {
  Json json = header;
  json["choices"] = std::move(describedChoices);
  return json;
}

Json Answer::usage() const {
  size_t promptTokens = 0;
  for (size_t index = 0; index < choices.size(); index += request.choicesPerPrompt)
    promptTokens += request.choices[index].prompt.size();
  return {{"prompt_tokens", promptTokens},
          {"completion_tokens", completionTokens},
          {"total_tokens", promptTokens + completionTokens},
          {"prompt_tokens_details", {{"cached_tokens", cachedTokens}}}};
}

Json Answer::usageChunk() const {
  Json json = envelope(Json::array());
  json["usage"] = usage();
  return json;
}

Json Answer::whole() const {
  Json json = usageChunk();
  for (size_t index = 0; index < choices.size(); ++index) {
    size_t offset = 0;
    json["choices"].push_back(describeChoice(index, choices[index].text, choices[index].tokens, offset));
  }
  return json;
}

} // namespace hlx::serve
