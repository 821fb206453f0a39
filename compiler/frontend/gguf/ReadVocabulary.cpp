// The JSON is printed directly, since a vocabulary has up to a quarter of a million tokens and twice as many merges.
#include "compiler/frontend/gguf/SplitRules.h"
#include "compiler/frontend/gguf/Vocabulary.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace hlx::gguf {
namespace {

constexpr uint64_t kMaxTokens = 1 << 22, kMaxMerges = 1 << 23;
/// Finding a piece's merges takes time with the square of its length. Gemma's longest has 93 bytes.
constexpr size_t kLongestPiece = 1024;

/// A file names at most three end tokens, and llama.cpp also stops at control tokens of these names.
constexpr std::string_view kEndNames[] = {"<|eot_id|>",    "<|eom_id|>", "<|end_of_text|>", "<|im_end|>",
                                          "<|endoftext|>", "<|end|>",    "<end_of_turn>"};

/// The items of a JSON list or object.
struct Items {
  std::string text;

  template <typename... Parts>
  void add(const Parts &...parts) {
    text += joined(text.empty() ? "" : ",", parts...);
  }
};

const char *jsonFlag(bool flag) { return flag ? "true" : "false"; }

class VocabularyReader {
public:
  explicit VocabularyReader(const Metadata &metadata) : metadata(metadata), keys(metadata) {}

  Result<Vocabulary> read() {
    std::string kind = keys.text("tokenizer.ggml.model").value_or("none");
    if (kind == "none" || kind == "no_vocab")
      return keys.status().ok() ? Result(Vocabulary()) : keys.status();
    readTokens();
    HLX_TRY(keys.status());

    Items root;
    root.add(R"("added_tokens":[)", addedTokens(kind == "llama" && keys.text("general.architecture") == "phi3"), "]");
    if (kind == "llama")
      describeSentencePiece(root);
    else if (kind == "gpt2")
      describeByteLevel(root);
    else
      root.add(R"("model":{"type":)", jsonString(kind), "}");
    Vocabulary vocabulary{"{" + root.text + "}", config(), tokenId("bos"), endTokens()};
    HLX_TRY(keys.status());
    return vocabulary;
  }

private:
  void readTokens() {
    tokens = keys.texts("tokenizer.ggml.tokens", kMaxTokens);
    if (tokens.empty())
      keys.refuse("tokenizer.ggml.tokens", "is missing");
    types = perToken("tokenizer.ggml.token_type", double(TokenType::Normal));
    // Of two equal tokens, llama.cpp encodes to the later.
    for (size_t id = 0; id < tokens.size(); ++id)
      if (!tokens[id].empty())
        ids[tokens[id]] = int32_t(id);
  }

  std::vector<double> perToken(const char *key, double fallback) {
    std::vector<double> values = keys.numbers(key, kMaxTokens);
    if (keys.has(key) && values.size() != tokens.size())
      keys.refuse(key, joined("has ", values.size(), " values for ", tokens.size(), " tokens"));
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); }))
      keys.refuse(key, "holds a NaN");
    values.resize(tokens.size(), fallback);
    return values;
  }

  bool is(size_t id, TokenType type) const { return types[id] == double(type); }
  bool isSpecial(size_t id) const { return is(id, TokenType::Control) || is(id, TokenType::Unknown); }
  bool isInUse(size_t id) const { return !tokens[id].empty() && ids.at(tokens[id]) == int32_t(id); }

  /// -1 if there is none. Converters have written ids beyond the vocabulary for that.
  int32_t tokenId(const char *role) {
    int64_t id = keys.integer(joined("tokenizer.ggml.", role, "_token_id"), -1, UINT32_MAX).value_or(-1);
    return id < std::ssize(tokens) ? int32_t(id) : -1;
  }

  /// Phi-3's markers swallow the white space after them. No key says so.
  std::string addedTokens(bool isPhi3) const {
    Items added;
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (!isInUse(id) || !(isSpecial(id) || is(id, TokenType::UserDefined)))
        continue;
      bool strips = isPhi3 && tokens[id] != "<unk>" && tokens[id] != "<s>" && tokens[id] != "<|endoftext|>";
      added.add(R"({"id":)", id, R"(,"content":)", jsonString(tokens[id]), R"(,"special":)", jsonFlag(isSpecial(id)),
                R"(,"normalized":false,"single_word":false,"lstrip":false,"rstrip":)", jsonFlag(strips), "}");
    }
    return added.text;
  }

  void describeModel(const std::string &options, const Items &merges, Items &root) const {
    Items entries;
    for (size_t id = 0; id < tokens.size(); ++id)
      if (isInUse(id))
        entries.add(jsonString(tokens[id]), ':', id);
    root.add(R"("model":{"type":"BPE",)", options, R"(,"vocab":{)", entries.text, R"(},"merges":[)", merges.text, "]}");
  }

  void describeTemplate(bool addsBeginByDefault, Items &root) {
    Items pieces, specials;
    auto addIfAsked = [&](const char *role, bool byDefault) {
      int32_t id = tokenId(role);
      if (!keys.flag(joined("tokenizer.ggml.add_", role, "_token")).value_or(byDefault) || id < 0)
        return;
      pieces.add(R"({"SpecialToken":{"id":")", role, R"(","type_id":0}})");
      specials.add('"', role, R"(":{"id":")", role, R"(","ids":[)", id, R"(],"tokens":[)", jsonString(tokens[id]),
                   "]}");
    };
    addIfAsked("bos", addsBeginByDefault);
    pieces.add(R"({"Sequence":{"id":"A","type_id":0}})");
    addIfAsked("eos", false);
    root.add(R"("post_processor":{"type":"TemplateProcessing","single":[)", pieces.text,
             R"(],"pair":[],"special_tokens":{)", specials.text, "}}");
  }

  /// SentencePiece joins the two neighbours that make the piece of the highest score. So every way to cut a piece into
  /// two others is a merge, in the order of the scores.
  Items mergesByScore() {
    std::vector<double> scores = perToken("tokenizer.ggml.scores", 0);
    std::vector<size_t> order;
    for (size_t id = 0; id < tokens.size() && keys.status().ok(); ++id)
      if (is(id, TokenType::Normal) && isInUse(id))
        order.push_back(id);
    std::ranges::stable_sort(order, std::greater(), [&](size_t id) { return scores[id]; });
    Items merges;
    for (size_t id : order) {
      std::string_view piece = tokens[id];
      if (piece.size() > kLongestPiece) {
        keys.refuse("tokenizer.ggml.tokens",
                    joined("has a piece of ", piece.size(), " bytes, and the limit is ", kLongestPiece));
        break;
      }
      for (size_t cut = 1; cut < piece.size(); ++cut)
        if (ids.contains(piece.substr(0, cut)) && ids.contains(piece.substr(cut)))
          merges.add('[', jsonString(piece.substr(0, cut)), ',', jsonString(piece.substr(cut)), ']');
    }
    return merges;
  }

  void describeSentencePiece(Items &root) {
    std::string mark = jsonString(kSpaceMark);
    Items normalizers;
    if (keys.flag("tokenizer.ggml.add_space_prefix").value_or(true))
      normalizers.add(R"({"type":"Prepend","prepend":)", mark, "}");
    normalizers.add(R"({"type":"Replace","pattern":{"String":" "},"content":)", mark, "}");
    root.add(R"("normalizer":{"type":"Sequence","normalizers":[)", normalizers.text, "]}");
    root.add(R"("decoder":{"type":"Sequence","decoders":[{"type":"Replace","pattern":{"String":)", mark,
             R"(},"content":" "},{"type":"ByteFallback"},{"type":"Fuse"}]})");
    describeTemplate(true, root);
    int32_t unknown = std::max(tokenId("unknown"), 0);
    describeModel(R"("byte_fallback":true,"fuse_unk":true,"unk_token":)" + jsonString(tokens[unknown]), mergesByScore(),
                  root);
  }

  void describeByteLevel(Items &root) {
    std::string name = keys.text("tokenizer.ggml.pre").value_or("default");
    SplitRule rule;
    for (const SplitRule &known : splitRules())
      if (std::ranges::count(known.names, name) > 0)
        rule = known;
    Items splits;
    if (rule.names.empty())
      splits.add(R"({"type":)", jsonString(name), "}");
    for (std::string_view pattern : rule.patterns)
      splits.add(R"({"type":"Split","pattern":{"Regex":)", jsonString(pattern),
                 R"(},"behavior":"Isolated","invert":false})");
    const char *byteLevel = R"({"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false,"use_regex":false})";
    root.add(R"("pre_tokenizer":{"type":"Sequence","pretokenizers":[)", splits.text, ',', byteLevel, "]}");
    root.add(R"("decoder":)", byteLevel);
    if (rule.composes)
      root.add(R"("normalizer":{"type":"NFC"})");
    describeTemplate(rule.ignoresMerges, root);

    Items merges;
    keys.require("tokenizer.ggml.merges");
    for (std::string_view merge : keys.texts("tokenizer.ggml.merges", kMaxMerges))
      merges.add(jsonString(merge));
    describeModel(joined(R"("ignore_merges":)", jsonFlag(rule.ignoresMerges)), merges, root);
  }

  std::string config() {
    Items fields, templates;
    for (auto [role, field] : {std::pair("bos", "bos"), {"eos", "eos"}, {"unknown", "unk"}, {"padding", "pad"}})
      // Naming an ordinary token here would make it a special one.
      if (int32_t id = tokenId(role); id >= 0 && !is(id, TokenType::Normal))
        fields.add('"', field, R"(_token":)", jsonString(tokens[id]));
    constexpr std::string_view kTemplateKey = "tokenizer.chat_template";
    for (const auto &[key, value] : metadata) {
      bool isNamed = key.starts_with(joined(kTemplateKey, '.'));
      if (isNamed || key == kTemplateKey)
        templates.add(jsonString(isNamed ? key.substr(kTemplateKey.size() + 1) : "default"), ':',
                      jsonString(keys.text(key).value_or("")));
    }
    if (!templates.text.empty())
      fields.add(R"("chat_template":{)", templates.text, "}");
    return "{" + fields.text + "}";
  }

  std::vector<int32_t> endTokens() {
    std::vector<int32_t> ends;
    auto add = [&](int32_t id) {
      if (id >= 0 && std::ranges::count(ends, id) == 0)
        ends.push_back(id);
    };
    for (const char *role : {"eos", "eot", "eom"})
      add(tokenId(role));
    for (std::string_view name : kEndNames)
      if (auto found = ids.find(name); found != ids.end() && isSpecial(found->second))
        add(found->second);
    return ends;
  }

  const Metadata &metadata;
  MetadataReader keys;
  std::vector<std::string_view> tokens;
  std::vector<double> types;
  std::unordered_map<std::string_view, int32_t> ids;
};

} // namespace

Result<Vocabulary> readVocabulary(const Metadata &metadata) { return VocabularyReader(metadata).read(); }

} // namespace hlx::gguf
