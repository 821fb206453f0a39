// Reads the fields of a tokenizer_config.json that change tokens.
#include "runtime/text/json/Readers.h"

#include <charconv>

namespace hlx {
namespace {

using namespace tokenizer_json;

bool isToken(const Json &value) { return value.is_string() || member(value, "content").is_string(); }

/// A special token is its text, or an object with options.
void addSpecialToken(const Json &value, const std::string &name, TokenizerConfig &config) {
  AddedToken token = value.is_string() ? AddedToken{value.get<std::string>()} : readAddedToken(value);
  token.special = true;
  token.hasOptions = false;
  if (name.ends_with("_token"))
    config.namedTokens[name] = token.content;
  if (!token.content.empty())
    config.addedTokens.push_back(std::move(token));
}

Status readAddedTokens(const Json &decoder, TokenizerConfig &config) {
  for (const auto &[key, entry] : decoder.items()) {
    AddedToken token = readAddedToken(entry);
    token.normalized = entry.value("normalized", !token.special);
    auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), token.id);
    if (error != std::errc() || end != key.data() + key.size() || token.id < 0 || token.id >= kMaxVocabulary)
      return Status::error("'added_tokens_decoder' has the key ", inQuotes(key), ", which is no token id");
    config.addedTokens.push_back(std::move(token));
  }
  return {};
}

/// Older folders have added_tokens.json, which gives only the id of each text.
Status readOlderAddedTokens(const Json &ids, TokenizerConfig &config) {
  for (const auto &[content, id] : ids.items()) {
    AddedToken token{.content = content, .hasOptions = false};
    HLX_ASSIGN(token.id, readId(id));
    config.addedTokens.push_back(std::move(token));
  }
  return {};
}

void readSpecialTokens(const Json &root, TokenizerConfig &config) {
  for (const auto &[key, value] : root.items())
    if (key.ends_with("_token") && isToken(value))
      addSpecialToken(value, key, config);
  for (const char *list : {"additional_special_tokens", "extra_special_tokens"})
    for (const auto &[key, value] : member(root, list).items())
      addSpecialToken(value, key, config);
}

/// One template, or a list of named ones.
void readChatTemplates(const Json &templates, TokenizerConfig &config) {
  if (templates.is_string())
    config.chatTemplates["default"] = templates.get<std::string>();
  else
    for (const auto &[key, entry] : templates.items())
      if (templates.is_object())
        config.chatTemplates[key] = entry.get<std::string>();
      else
        config.chatTemplates[entry.at("name").get<std::string>()] = entry.at("template").get<std::string>();
}

Status readConfig(std::string_view text, TokenizerConfig &config) try {
  const Json root = Json::parse(text);
  if (!root.is_object())
    return Status::error("it is not a JSON object");
  HLX_TRY(readAddedTokens(member(root, "added_tokens_decoder"), config));
  HLX_TRY(readOlderAddedTokens(member(root, "added_tokens"), config));
  std::ranges::sort(config.addedTokens, {}, &AddedToken::id);
  readSpecialTokens(root, config);
  readChatTemplates(member(root, "chat_template"), config);
  for (const auto &[key, value] : member(root, "sampling").items())
    config.sampling[key] = value.is_boolean() ? double(value == true) : value.get<double>();
  if (const Json &name = member(root, "tokenizer_class"); name == "LlamaTokenizer" || name == "LlamaTokenizerFast")
    config.llamaPrefixSpace = member(root, "add_prefix_space") == false ? PrefixSpace::Never
                              : member(root, "legacy") == true          ? PrefixSpace::Always
                                                                        : PrefixSpace::First;
  return {};
} catch (const Json::exception &error) {
  return Status::error(causeOf(error));
}

} // namespace

Result<TokenizerConfig> TokenizerConfig::parse(std::string_view json, const std::string &name) {
  TokenizerConfig config;
  if (Status status = json.empty() ? Status() : readConfig(json, config); !status.ok())
    return Status::error(printable(name), ": ", status.message());
  return config;
}

} // namespace hlx
