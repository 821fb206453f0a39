// Reads a Hugging Face tokenizer.json.
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"
#include "runtime/text/BytePairTokenizer.h"

#include <nlohmann/json.hpp>

namespace hlx {
namespace {

using Json = nlohmann::json;
using Definition = BytePairTokenizer::Definition;

constexpr int64_t kMaxVocabulary = 1 << 22;
constexpr size_t kMaxSequenceLength = 64;
constexpr const char *kGpt2Pattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char *kEndTokenNames[] = {"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<|im_end|>"};

const Json &member(const Json &object, const char *key) {
  static const Json absent;
  auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string typeOf(const Json &object) { return object.at("type").get<std::string>(); }

Status refuse(const char *part, std::string_view kind) {
  return Status::error("the ", part, " ", inQuotes(kind), " is not supported: HLX reads byte-level BPE tokenizers");
}

/// The members of a Sequence, or the one part that stands in its place.
Result<std::vector<const Json *>> partsOf(const Json &part, const char *listKey) {
  std::vector<const Json *> parts;
  if (part.is_null())
    return parts;
  if (typeOf(part) != "Sequence")
    return std::vector{&part};
  for (const Json &element : part.at(listKey))
    parts.push_back(&element);
  if (parts.size() > kMaxSequenceLength)
    return Status::error("there are ", parts.size(), " ", listKey, ", and the limit is ", kMaxSequenceLength);
  return parts;
}

Result<int32_t> readId(const Json &value) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() >= kMaxVocabulary)
    return Status::error("a token id is not a whole number below ", kMaxVocabulary);
  return value.get<int32_t>();
}

/// Byte-level vocabularies write printable bytes as themselves, and number the others from U+0100.
std::optional<std::string> unescapeBytes(std::string_view token) {
  auto isPrintable = [](char32_t byte) { return (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD); };
  static const std::string unprintable = [&] {
    std::string bytes;
    for (char32_t byte = 0; byte < 0x100; ++byte)
      if (!isPrintable(byte))
        bytes += static_cast<char>(byte);
    return bytes;
  }();

  std::string bytes;
  while (!token.empty()) {
    auto [code, length] = utf8::firstCharacter(token);
    if (code < 0x100 ? !isPrintable(code) : code - 0x100 >= unprintable.size())
      return std::nullopt;
    bytes += code < 0x100 ? static_cast<char>(code) : unprintable[code - 0x100];
    token.remove_prefix(length);
  }
  return bytes;
}

void setToken(Definition &definition, int32_t id, BytePairTokenizer::Token token) {
  if (id >= std::ssize(definition.tokens))
    definition.tokens.resize(id + 1);
  definition.tokens[id] = std::move(token);
}

Status checkModelKind(const Json &model) {
  if (!model.is_object())
    return Status::error("it has no 'model', so it is not a Hugging Face tokenizer.json");
  // Old files name no type.
  std::string type = model.contains("type")              ? typeOf(model)
                     : model.contains("merges")          ? "BPE"
                     : member(model, "vocab").is_array() ? "Unigram"
                                                         : "WordPiece";
  if (type != "BPE")
    return refuse("model", type);
  if (member(model, "byte_fallback") == true)
    return refuse("model", "SentencePiece BPE (byte_fallback)");
  for (const char *option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"})
    if (const Json &value = member(model, option); !value.is_null() && value != Json("") && value != 0)
      return refuse("BPE option", option);
  return {};
}

Status readMerges(const Json &merges, BytePairModel &model) {
  for (const Json &merge : merges) {
    std::string left, right;
    if (merge.is_string()) {
      const auto &text = merge.get_ref<const std::string &>();
      size_t space = text.find(' ');
      left = text.substr(0, space);
      right = space == std::string::npos ? "" : text.substr(space + 1);
    } else {
      left = merge.at(0).get<std::string>();
      right = merge.at(1).get<std::string>();
    }
    std::optional<std::string> leftBytes = unescapeBytes(left), rightBytes = unescapeBytes(right);
    if (!leftBytes || !rightBytes || !model.addMerge(*leftBytes, *rightBytes))
      return Status::error("the merge of ", inQuotes(left), " and ", inQuotes(right), " is not in the vocabulary");
  }
  return {};
}

Status readModel(const Json &model, Definition &definition) {
  const Json &entries = member(model, "vocab");
  if (!entries.is_object() || entries.empty())
    return Status::error("the vocabulary is missing or empty");
  BytePairModel::WordMap<int32_t> vocabulary;
  for (const auto &[text, value] : entries.items()) {
    HLX_ASSIGN(int32_t id, readId(value));
    // What is not written in the byte alphabet can only be reached as an added token.
    std::optional<std::string> bytes = unescapeBytes(text);
    setToken(definition, id, {bytes.value_or(text)});
    if (bytes)
      vocabulary.emplace(std::move(*bytes), id);
  }

  BytePairModel::Options options{.ignoreMerges = member(model, "ignore_merges") == true,
                                 .fuseUnknown = member(model, "fuse_unk") == true};
  if (const Json &unknown = member(model, "unk_token"); unknown.is_string() && entries.contains(unknown))
    options.unknownToken = entries.at(unknown.get<std::string>()).get<int32_t>();
  return readMerges(model.at("merges"), definition.model.emplace(std::move(vocabulary), options));
}

Status readNormalizer(const Json &normalizer, Definition &definition) {
  static const std::map<std::string, NormalForm> forms = {
      {"NFC", NormalForm::Nfc}, {"NFD", NormalForm::Nfd}, {"NFKC", NormalForm::Nfkc}, {"NFKD", NormalForm::Nfkd}};
  HLX_ASSIGN(auto parts, partsOf(normalizer, "normalizers"));
  for (const Json *part : parts) {
    auto form = forms.find(typeOf(*part));
    if (form == forms.end())
      return refuse("normalizer", typeOf(*part));
    definition.normalForms.push_back(form->second);
  }
  return {};
}

Result<SplitStage> readSplitStage(const Json &part) {
  SplitStage stage;
  std::string type = typeOf(part);
  if (type == "ByteLevel") {
    stage.addPrefixSpace = member(part, "add_prefix_space") == true;
    if (member(part, "use_regex") == false)
      return stage;
    HLX_ASSIGN(stage.pattern, Regex::compile(kGpt2Pattern));
  } else if (type == "Digits") {
    HLX_ASSIGN(stage.pattern, Regex::compile(member(part, "individual_digits") == true ? R"(\p{N})" : R"(\p{N}+)"));
  } else if (type == "Split") {
    auto behavior = part.at("behavior").get<std::string>();
    if (behavior == "Removed")
      stage.keep = member(part, "invert") == true ? SplitStage::Matches : SplitStage::Gaps;
    else if (behavior != "Isolated")
      return refuse("Split behavior", behavior);
    const Json &pattern = part.at("pattern");
    HLX_ASSIGN(stage.pattern, pattern.contains("String") ? Regex::literal(pattern.at("String").get<std::string>())
                                                         : Regex::compile(pattern.at("Regex").get<std::string>()));
  } else {
    return refuse("pre-tokenizer", type);
  }
  return stage;
}

Status readPreTokenizer(const Json &preTokenizer, Definition &definition) {
  HLX_ASSIGN(auto parts, partsOf(preTokenizer, "pretokenizers"));
  bool sawByteLevel = false;
  for (const Json *part : parts) {
    if (sawByteLevel)
      return refuse("pre-tokenizer", typeOf(*part) + " after ByteLevel");
    HLX_ASSIGN(definition.stages.emplace_back(), readSplitStage(*part));
    sawByteLevel = typeOf(*part) == "ByteLevel";
  }
  return sawByteLevel ? Status() : refuse("model", "BPE without a ByteLevel pre-tokenizer");
}

Status readAddedTokens(const Json &entries, Definition &definition) {
  std::map<std::string, int32_t> idOfText;
  for (const Json &entry : entries) {
    AddedToken token{.content = entry.at("content").get<std::string>(),
                     .singleWord = member(entry, "single_word") == true,
                     .stripLeft = member(entry, "lstrip") == true,
                     .stripRight = member(entry, "rstrip") == true};
    HLX_ASSIGN(token.id, readId(entry.at("id")));
    setToken(definition, token.id, {token.content, member(entry, "special") == true});
    idOfText[token.content] = token.id;
    if (member(entry, "normalized") != true) {
      definition.rawAddedTokens.add(std::move(token));
      continue;
    }
    for (NormalForm form : definition.normalForms)
      HLX_TRY(normalize(token.content, form));
    definition.normalizedAddedTokens.add(std::move(token));
  }
  for (const char *name : kEndTokenNames)
    if (definition.endToken < 0 && idOfText.contains(name))
      definition.endToken = idOfText[name];
  return {};
}

Status readTemplate(const Json &processor, std::vector<int32_t> &before, std::vector<int32_t> &after) {
  std::vector<int32_t> *side = &before;
  for (const Json &piece : processor.at("single")) {
    if (piece.contains("Sequence")) {
      side = &after;
      continue;
    }
    for (const Json &id :
         processor.at("special_tokens").at(piece.at("SpecialToken").at("id").get<std::string>()).at("ids")) {
      HLX_ASSIGN(side->emplace_back(), readId(id));
    }
  }
  return {};
}

Status readPostProcessor(const Json &postProcessor, Definition &definition) {
  HLX_ASSIGN(auto parts, partsOf(postProcessor, "processors"));
  for (const Json *part : parts) {
    std::string type = typeOf(*part);
    std::vector<int32_t> before;
    if (type == "TemplateProcessing") {
      HLX_TRY(readTemplate(*part, before, definition.suffix));
    } else if (type == "RobertaProcessing" || type == "BertProcessing") {
      HLX_ASSIGN(before.emplace_back(), readId(part->at("cls").at(1)));
      HLX_ASSIGN(definition.suffix.emplace_back(), readId(part->at("sep").at(1)));
    } else if (type != "ByteLevel") {
      return refuse("post-processor", type);
    }
    definition.prefix.insert(definition.prefix.begin(), before.begin(), before.end());
  }
  for (const auto *ids : {&definition.prefix, &definition.suffix})
    for (int32_t id : *ids)
      if (id >= std::ssize(definition.tokens))
        return Status::error("the post-processor adds the id ", id, ", which is not in the vocabulary");
  return {};
}

Status readDefinition(std::string_view text, Definition &definition) try {
  const Json root = Json::parse(text);
  HLX_TRY(checkModelKind(member(root, "model")));
  HLX_TRY(readPreTokenizer(member(root, "pre_tokenizer"), definition));
  HLX_TRY(readNormalizer(member(root, "normalizer"), definition));
  HLX_TRY(readModel(root.at("model"), definition));
  HLX_TRY(readAddedTokens(member(root, "added_tokens"), definition));
  return readPostProcessor(member(root, "post_processor"), definition);
} catch (const Json::parse_error &error) {
  return Status::error("it is not valid JSON at byte ", error.byte, "; expected a Hugging Face tokenizer.json");
} catch (const Json::exception &error) {
  std::string_view cause = error.what();
  cause.remove_prefix(cause.find(' ') + 1); // "[json.exception.kind.number] "
  return Status::error("it is not a valid tokenizer.json: ", printable(cause));
}

} // namespace

Result<std::unique_ptr<Tokenizer>> parseTokenizer(std::string_view json, const std::string &name) {
  Definition definition;
  if (Status status = readDefinition(json, definition); !status.ok())
    return Status::error(printable(name), ": ", status.message());
  return std::unique_ptr<Tokenizer>(std::make_unique<BytePairTokenizer>(std::move(definition)));
}

} // namespace hlx
