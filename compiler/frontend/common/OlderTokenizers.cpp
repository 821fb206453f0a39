#include "compiler/frontend/common/OlderTokenizers.h"

#include "compiler/frontend/common/JsonFile.h"
#include "compiler/frontend/common/TextFile.h"
#include "runtime/support/Files.h"
#include "runtime/support/Text.h"

#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

using nlohmann::json;
using std::filesystem::path;

bool hasFile(const path &folder, const char *name) {
  std::error_code ignored;
  return std::filesystem::exists(folder / name, ignored);
}

/// No token of these formats starts or ends with a space, so an editor's are dropped.
Result<std::vector<std::string>> readLines(const path &file) {
  constexpr size_t kMostBytes = 64 << 20, kMostLines = 1 << 22;
  HLX_ASSIGN(SharedBytes bytes, mapFile(file.string()));
  llvm::StringRef text = bytes.text();
  if (text.size() > kMostBytes || std::max(text.count('\n'), text.count('\r')) > kMostLines)
    return Status::error(printable(file.string()), ": has more than ", describeBytes(kMostBytes), " or ",
                         describeCount(kMostLines), " lines");
  HLX_TRY(checkUtf8(text, file));
  text.consume_front("\xEF\xBB\xBF");
  text = text.rtrim("\r\n");
  if (text.empty())
    return Status::error(printable(file.string()), ": is empty");
  std::vector<std::string> lines;
  while (!text.empty()) {
    llvm::StringRef line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line.trim(" \t"));
    text = text.substr(line.size());
    text = text.substr(text.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

/// In small letters and without "Tokenizer", which is also how a model's type names its usual tokenizer.
Result<std::string> findClass(const path &folder, const json &config) {
  json name = config.value("tokenizer_class", json());
  if (!name.is_string() && hasFile(folder, "config.json")) {
    HLX_ASSIGN(json model, readJsonObject((folder / "config.json").string()));
    name = model["tokenizer_class"].is_string() ? model["tokenizer_class"] : model["model_type"];
  }
  const std::string text = name.is_string() ? name.get<std::string>() : "";
  return llvm::StringRef(text).split("Tokenizer").first.lower();
}

void addDefaults(json &config, const json &defaults) {
  for (const auto &[key, value] : defaults.items())
    config.emplace(key, value);
}

/// A special token is its text, or an object with options.
json textOfToken(const json &token) { return token.is_object() ? token.value("content", json()) : token; }

/// Puts `cls_token` before a text and `sep_token` after it.
Result<json> framingProcessor(const char *type, const json &vocabulary, json &config, const path &file) {
  json processor{{"type", type}};
  for (const std::string role : {"cls", "sep"}) {
    const json text = textOfToken(config[role + "_token"]);
    if (!text.is_string() || !vocabulary.contains(text.get<std::string>()))
      return Status::error(printable(file.string()), ": lacks the ", role, "_token, ", printable(text.dump()));
    processor[role] = json::array({text, vocabulary[text.get<std::string>()]});
  }
  return processor;
}

Result<json> convertWordPieces(const path &folder, json &config) {
  addDefaults(config, {{"unk_token", "[UNK]"},
                       {"sep_token", "[SEP]"},
                       {"pad_token", "[PAD]"},
                       {"cls_token", "[CLS]"},
                       {"mask_token", "[MASK]"},
                       {"do_lower_case", true},
                       {"tokenize_chinese_chars", true}});
  HLX_ASSIGN(std::vector<std::string> pieces, readLines(folder / "vocab.txt"));
  json vocabulary = json::object();
  for (size_t id = 0; id < pieces.size(); ++id)
    vocabulary[pieces[id]] = id;
  HLX_ASSIGN(json processor, framingProcessor("BertProcessing", vocabulary, config, folder / "vocab.txt"));
  return json{
      {"normalizer",
       {{"type", "BertNormalizer"},
        {"lowercase", config["do_lower_case"]},
        {"strip_accents", config["strip_accents"]},
        {"handle_chinese_chars", config["tokenize_chinese_chars"]}}},
      {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
      {"model", {{"type", "WordPiece"}, {"unk_token", textOfToken(config["unk_token"])}, {"vocab", vocabulary}}},
      {"post_processor", processor},
      {"decoder", {{"type", "WordPiece"}}}};
}

Result<json> convertBytePairs(const path &folder, json &config) {
  HLX_ASSIGN(json vocabulary, readJsonObject((folder / "vocab.json").string()));
  HLX_ASSIGN(std::vector<std::string> merges, readLines(folder / "merges.txt"));
  std::erase_if(merges, [](const std::string &line) { return line.empty() || line.starts_with("#version"); });
  const json byteLevel{{"type", "ByteLevel"}, {"add_prefix_space", config["add_prefix_space"] == true}};
  return json{{"pre_tokenizer", byteLevel},
              {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}},
              {"decoder", byteLevel}};
}

Result<json> convertGpt2Tokenizer(const path &folder, json &config) {
  addDefaults(config, {{"bos_token", "<|endoftext|>"}, {"eos_token", "<|endoftext|>"}, {"unk_token", "<|endoftext|>"}});
  return convertBytePairs(folder, config);
}

Result<json> convertRobertaTokenizer(const path &folder, json &config) {
  addDefaults(config, {{"bos_token", "<s>"},
                       {"eos_token", "</s>"},
                       {"cls_token", "<s>"},
                       {"sep_token", "</s>"},
                       {"unk_token", "<unk>"},
                       {"pad_token", "<pad>"},
                       {"mask_token", "<mask>"}});
  HLX_ASSIGN(json tokenizer, convertBytePairs(folder, config));
  HLX_ASSIGN(json processor,
             framingProcessor("RobertaProcessing", tokenizer["model"]["vocab"], config, folder / "vocab.json"));
  tokenizer["post_processor"] = processor;
  return tokenizer;
}

} // namespace

Result<json> convertOlderTokenizer(const path &folder, json &config) {
  HLX_ASSIGN(std::string name, findClass(folder, config));
  if ((name == "bert" || name == "distilbert") && hasFile(folder, "vocab.txt"))
    return convertWordPieces(folder, config);
  if (name == "gpt2" && hasFile(folder, "vocab.json"))
    return convertGpt2Tokenizer(folder, config);
  if (name == "roberta" && hasFile(folder, "vocab.json"))
    return convertRobertaTokenizer(folder, config);
  return json();
}

} // namespace hlx
