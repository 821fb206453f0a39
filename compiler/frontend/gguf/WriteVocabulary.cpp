#include "compiler/frontend/gguf/SplitRules.h"
#include "compiler/frontend/gguf/Vocabulary.h"
#include "runtime/support/Text.h"
#include "runtime/text/PlanTokenizer.h"

#define JSON_NO_IO
#include <nlohmann/json.hpp>

namespace hlx::gguf {
namespace {

using nlohmann::json;

/// What the kinds of tokenizer are likely to disagree on.
constexpr std::string_view kProbe =
    "The QUICK fox's 12345 jumps:\n\n  x += f(y);\tcaf\xC3\xA9 \xE4\xBD\xA0\xE5\xA5\xBD!";

/// The patterns that a pre-tokenizer splits by. A step of another kind adds its name, which matches no rule.
void collectPatterns(const json &step, std::vector<std::string> &patterns) {
  std::string type = step.at("type");
  if (type == "Sequence") {
    for (const json &inner : step.at("pretokenizers"))
      collectPatterns(inner, patterns);
  } else if (type == "Split") {
    patterns.push_back(step.at("pattern").value("Regex", type));
  } else if (type == "Digits" && step.value("individual_digits", false)) {
    patterns.emplace_back(kEachDigit);
  } else if (type != "ByteLevel") {
    patterns.push_back(type);
  } else if (step.value("use_regex", true)) {
    patterns.emplace_back(kGpt2Words);
  }
}

Result<std::string_view> nameOfSplitRule(const json &root) {
  std::vector<std::string> patterns;
  if (root.contains("pre_tokenizer") && !root["pre_tokenizer"].is_null())
    collectPatterns(root["pre_tokenizer"], patterns);
  const SplitRule *found = nullptr;
  bool ignoresMerges = root.at("model").value("ignore_merges", json()) == true;
  for (const SplitRule &rule : splitRules())
    if (std::ranges::equal(rule.patterns, patterns) &&
        (!found || (found->ignoresMerges != ignoresMerges && rule.ignoresMerges == ignoresMerges)))
      found = &rule;
  if (!found)
    return Status::error("it splits text by a rule for which HLX knows no name in llama.cpp");
  return found->names.front();
}

std::pair<std::string, std::string> sidesOf(const json &merge) {
  if (!merge.is_string())
    return {merge.at(0), merge.at(1)};
  std::string text = merge;
  size_t space = text.find(' ');
  return {text.substr(0, space), text.substr(space + 1)};
}

class VocabularyWriter {
public:
  VocabularyWriter(const json &root, const PlanTokenizer &parsed, Metadata &metadata)
      : root(root), model(root.at("model")), parsed(parsed), tokenizer(*parsed.tokenizer), metadata(metadata),
        isSentencePiece(model.value("byte_fallback", json()) == true) {}

  Status write(int64_t size) {
    if (!model.contains("merges"))
      return Status::error("only byte-level and SentencePiece BPE are written");
    if (tokenizer.vocabularySize() > size)
      return Status::error("it has ", tokenizer.vocabularySize(), " tokens, but the model has ", size);
    listTokens(size);
    HLX_TRY(isSentencePiece ? writeScores() : writeMerges());
    put("model", Value::ofText(isSentencePiece ? "llama" : "gpt2"));
    put("tokens", Value::listOf(tokens));
    put("token_type", Value::listOf(types));
    writeRoles();
    writeTemplates();
    return {};
  }

private:
  void put(std::string_view rest, Value value) { metadata[joined("tokenizer.ggml.", rest)] = std::move(value); }

  void setToken(int32_t id, const std::string &text, TokenType type) {
    tokens.at(id) = text;
    types.at(id) = int32_t(type);
  }

  void listTokens(int64_t size) {
    // llama.cpp wants a token for each row of the embedding.
    for (int64_t id = 0; id < size; ++id)
      tokens.push_back(joined("[PAD", id, "]"));
    types.assign(size, int32_t(TokenType::Unused));
    for (const auto &[text, id] : model.at("vocab").get_ref<const json::object_t &>()) {
      bool isByte = isSentencePiece && text.size() == 6 && text.starts_with("<0x") && text.ends_with('>');
      setToken(id, text, isByte ? TokenType::Byte : TokenType::Normal);
    }

    std::vector<std::string> added;
    for (const json &entry : root.value("added_tokens", json::array()))
      added.push_back(entry.at("content"));
    for (const AddedToken &token : parsed.config.addedTokens)
      added.push_back(token.content);
    for (const std::string &text : added) {
      int32_t id = tokenizer.addedToken(text);
      // Runs of space marks are reached by merging, which a token that is matched as text would be left out of.
      if (id < 0 || (isSentencePiece && text.starts_with(kSpaceMark) && model.at("vocab").contains(text)))
        continue;
      bool isUnknown = isSentencePiece && model.value("unk_token", json()) == text;
      setToken(id, text,
               isUnknown                 ? TokenType::Unknown
               : tokenizer.isSpecial(id) ? TokenType::Control
                                         : TokenType::UserDefined);
    }
  }

  Status writeMerges() {
    HLX_ASSIGN(std::string_view rule, nameOfSplitRule(root));
    put("pre", Value::ofText(rule));
    std::vector<std::string> merges;
    for (const json &merge : model.at("merges")) {
      auto [left, right] = sidesOf(merge);
      merges.push_back(joined(left, ' ', right));
    }
    put("merges", Value::listOf(merges));
    return {};
  }

  /// A piece scores the higher, the earlier a merge makes it.
  Status writeScores() {
    const json &merges = model.at("merges");
    std::vector<float> scores(tokens.size(), -float(merges.size()));
    for (size_t rank = merges.size(); rank-- > 0;) {
      auto [left, right] = sidesOf(merges[rank]);
      scores.at(model.at("vocab").at(left + right)) = -float(rank);
    }
    put("scores", Value::listOf(scores));
    put("pre", Value::ofText("default"));
    EncodedText letter;
    HLX_TRY(tokenizer.encode({"a"}, letter));
    put("add_space_prefix", Value::ofFlag(tokenizer.decode(letter.ids).starts_with(' ')));
    return {};
  }

  void writeRoles() {
    auto putId = [&](const char *role, int32_t id) {
      if (id >= 0 && id < std::ssize(tokens))
        put(joined(role, "_token_id"), Value::of(uint32_t(id)));
    };
    putId("bos", tokenizer.prefix().empty() ? parsed.beginToken : tokenizer.prefix().front());
    const char *endRoles[] = {"eos", "eot", "eom"};
    for (size_t index = 0; index < std::min(std::size(endRoles), parsed.endTokens.size()); ++index)
      putId(endRoles[index], parsed.endTokens[index]);
    for (auto [role, field] : {std::pair("unknown", "unk_token"), {"padding", "pad_token"}})
      if (auto named = parsed.config.namedTokens.find(field); named != parsed.config.namedTokens.end())
        putId(role, tokenizer.addedToken(named->second));
    put("add_bos_token", Value::ofFlag(!tokenizer.prefix().empty()));
    put("add_eos_token", Value::ofFlag(!tokenizer.suffix().empty()));
  }

  void writeTemplates() {
    std::vector<std::string> otherNames;
    for (const auto &[name, source] : parsed.config.chatTemplates) {
      metadata[name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name] =
          Value::ofText(source);
      if (name != "default")
        otherNames.push_back(name);
    }
    if (!otherNames.empty())
      metadata["tokenizer.chat_templates"] = Value::listOf(otherNames);
  }

  const json &root, &model;
  const PlanTokenizer &parsed;
  const Tokenizer &tokenizer;
  Metadata &metadata;
  bool isSentencePiece;
  std::vector<std::string> tokens;
  std::vector<int32_t> types;
};

Result<PlanTokenizer> parse(const Vocabulary &vocabulary) {
  HLX_ASSIGN(PlanTokenizer parsed,
             PlanTokenizer::parse(vocabulary.json, vocabulary.config, vocabulary.endTokens, "tokenizer.json"));
  if (vocabulary.beginToken >= 0)
    parsed.beginToken = vocabulary.beginToken;
  return parsed;
}

Status writeAndCompare(const Vocabulary &vocabulary, int64_t size, Metadata &metadata,
                       std::vector<std::string> &warnings) try {
  HLX_ASSIGN(PlanTokenizer original, parse(vocabulary));
  HLX_TRY(VocabularyWriter(json::parse(vocabulary.json), original, metadata).write(size));
  HLX_ASSIGN(Vocabulary readBack, readVocabulary(metadata));
  HLX_ASSIGN(PlanTokenizer written, parse(readBack));
  HLX_ASSIGN(std::vector<int32_t> expected, original.tokenizer->encodeWithTemplate(kProbe));
  HLX_ASSIGN(std::vector<int32_t> found, written.tokenizer->encodeWithTemplate(kProbe));
  if (found != expected)
    warnings.emplace_back(
        "GGUF cannot hold all of the tokenizer's steps, so llama.cpp will encode some texts otherwise");
  return {};
} catch (const json::exception &error) {
  return Status::error(printable(error.what()));
}

} // namespace

Status writeVocabulary(const Vocabulary &vocabulary, int64_t size, Metadata &metadata,
                       std::vector<std::string> &warnings) {
  std::erase_if(metadata, [](const auto &entry) { return entry.first.starts_with("tokenizer."); });
  if (vocabulary.json.empty()) {
    metadata["tokenizer.ggml.model"] = Value::ofText("none");
    warnings.emplace_back("the file has no tokenizer, so llama.cpp cannot give it text; --tokenizer adds one");
    return {};
  }
  Status written = writeAndCompare(vocabulary, size, metadata, warnings);
  return written.ok() ? written : Status::error("cannot write the tokenizer as GGUF: ", written.message());
}

} // namespace hlx::gguf
