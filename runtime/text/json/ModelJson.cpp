// Reads the model, which has the vocabulary, and the decoder.
#include "runtime/support/Utf8.h"
#include "runtime/text/json/Readers.h"
#include "runtime/text/models/ByteAlphabet.h"
#include "runtime/text/models/BytePairModel.h"
#include "runtime/text/models/UnigramModel.h"
#include "runtime/text/models/WordPieceModel.h"
#include "runtime/text/pipeline/PreTokenizer.h"

#include <set>

namespace hlx::tokenizer_json {
namespace {

using Vocabulary = WordMap<int32_t>;

Result<Vocabulary> readVocabulary(const Json &entries) {
  if (!entries.is_structured() || entries.empty() || entries.size() > kMaxVocabulary)
    return Status::error("the vocabulary is missing, empty or larger than ", kMaxVocabulary);
  Vocabulary vocabulary(entries.size());
  int32_t index = 0;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (entries.is_array()) {
      vocabulary[entry->at(0).get<std::string>()] = index++;
    } else {
      HLX_ASSIGN(vocabulary[entry.key()], readId(*entry));
    }
  }
  return vocabulary;
}

int32_t unknownTokenOf(const Json &model, const Vocabulary &vocabulary) {
  const Json &unknown = member(model, "unk_token");
  return unknown.is_string() ? findId(vocabulary, unknown.get<std::string>()) : kNoToken;
}

std::pair<std::string, std::string> readMerge(const Json &merge) {
  if (!merge.is_string())
    return {merge.at(0).get<std::string>(), merge.at(1).get<std::string>()};
  const auto &text = merge.get_ref<const std::string &>();
  const size_t space = text.find(' ');
  return {text.substr(0, space), space == std::string::npos ? "" : text.substr(space + 1)};
}

/// What is not written in the byte alphabet can only be reached as an added token.
Vocabulary withRawBytes(const Vocabulary &escaped) {
  Vocabulary vocabulary(escaped.size());
  for (const auto &[text, id] : escaped)
    if (std::optional<std::string> bytes = unescapeBytes(text))
      vocabulary.emplace(std::move(*bytes), id);
  return vocabulary;
}

/// SentencePiece's BPE takes a whole text as one word. Cutting it before each space that no merge joins to the
/// character before gives the same tokens, and words that repeat.
Status splitAtFreeSpaces(const std::set<char32_t> &joinedToSpace, Pipeline &pipeline) {
  std::string characters;
  for (char32_t code : joinedToSpace)
    characters += formatted("\\x{%X}", static_cast<unsigned>(code));
  HLX_ASSIGN(Regex space, Regex::compile((characters.empty() ? "" : "(?<![" + characters + "])") + kMetaspace));
  pipeline.preTokenizers.push_back(splitAt(std::move(space), SplitBehavior::MergedWithNext));
  return {};
}

Status readBytePairs(const Json &json, const Vocabulary &vocabulary, bool takesBytes, Pipeline &pipeline) {
  for (const char *option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"})
    if (const Json &value = member(json, option); !value.is_null() && value != Json("") && value != 0)
      return refuse("BPE option", option);
  const BytePairModel::Options options{.isByteLevel = takesBytes,
                                       .byteFallback = !takesBytes && member(json, "byte_fallback") == true,
                                       .ignoreMerges = member(json, "ignore_merges") == true,
                                       .unknownToken = unknownTokenOf(json, vocabulary),
                                       .fuseUnknown = member(json, "fuse_unk") == true};
  auto model = std::make_unique<BytePairModel>(takesBytes ? withRawBytes(vocabulary) : vocabulary, options);

  std::set<char32_t> joinedToSpace;
  for (const Json &merge : json.at("merges")) {
    const auto [left, right] = readMerge(merge);
    if (!(takesBytes ? model->addMerge(unescapeBytes(left).value_or(""), unescapeBytes(right).value_or(""))
                     : model->addMerge(left, right)))
      return Status::error("the merge of ", inQuotes(left), " and ", inQuotes(right), " is not in the vocabulary");
    if (right.starts_with(kMetaspace))
      joinedToSpace.insert(utf8::lastCharacter(left).code);
  }
  pipeline.model = std::move(model);
  const bool hasSpaces = !takesBytes && !options.ignoreMerges && vocabulary.contains(kMetaspace);
  return hasSpaces ? splitAtFreeSpaces(joinedToSpace, pipeline) : Status();
}

Status readUnigram(const Json &json, const Vocabulary &vocabulary, Pipeline &pipeline) {
  std::vector<UnigramModel::Entry> entries;
  for (const Json &entry : json.at("vocab"))
    entries.push_back({entry.at(0).get<std::string>(), entry.at(1).get<double>()});
  int32_t unknownToken = kNoToken;
  if (const Json &id = member(json, "unk_id"); !id.is_null()) {
    HLX_ASSIGN(unknownToken, readId(id));
  }
  if (unknownToken >= std::ssize(entries))
    return Status::error("'unk_id' is not in the vocabulary");
  pipeline.model = std::make_unique<UnigramModel>(
      entries, unknownToken, member(json, "byte_fallback") == true ? ByteFallback(vocabulary) : ByteFallback());
  return {};
}

Status readWordPiece(const Json &json, const Vocabulary &vocabulary, Pipeline &pipeline) {
  const int32_t unknownToken = unknownTokenOf(json, vocabulary);
  if (unknownToken == kNoToken)
    return Status::error("the WordPiece model's 'unk_token' is not in the vocabulary");
  pipeline.model = std::make_unique<WordPieceModel>(vocabulary, json.value("continuing_subword_prefix", "##"),
                                                    unknownToken, json.value("max_input_chars_per_word", 100U));
  return {};
}

std::string replaceAll(std::string text, std::string_view old, std::string_view replacement) {
  for (size_t at = 0; !old.empty() && (at = text.find(old, at)) != text.npos; at += replacement.size())
    text.replace(at, old.size(), replacement);
  return text;
}

std::string decodeByteToken(std::string token) {
  if (token.size() == 6 && token.starts_with("<0x"))
    if (const auto byte = static_cast<uint8_t>(std::strtoul(token.c_str() + 1, nullptr, 16));
        token == ByteFallback::nameOf(byte))
      return std::string(1, static_cast<char>(byte));
  return token;
}

TokenDecoder wordPieceDecoder(const Json &part) {
  return [prefix = part.value("prefix", "##"), cleans = member(part, "cleanup") != false](std::string token) {
    token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    if (cleans)
      for (std::string_view tight : {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"})
        token = replaceAll(std::move(token), tight, tight.substr(1));
    return token;
  };
}

TokenDecoder replacing(std::string old, std::string replacement) {
  return [old = std::move(old), replacement = std::move(replacement)](std::string token) {
    return replaceAll(std::move(token), old, replacement);
  };
}

} // namespace

Result<std::string> kindOfModel(const Json &model) {
  if (!model.is_object())
    return Status::error("it has no 'model', so it is not a Hugging Face tokenizer.json");
  // Old files name no type.
  const bool hasScores = member(model, "vocab").is_array();
  std::string kind = model.contains("type")     ? typeOf(model)
                     : model.contains("merges") ? "BPE"
                     : hasScores                ? "Unigram"
                                                : "WordPiece";
  if (kind != "BPE" && kind != "Unigram" && kind != "WordPiece")
    return refuse("model", kind);
  if (hasScores != (kind == "Unigram"))
    return Status::error("the vocabulary does not have the form of a ", kind, " model's");
  return kind;
}

Result<Vocabulary> readModel(const Json &model, bool takesBytes, Pipeline &pipeline) {
  HLX_ASSIGN(std::string kind, kindOfModel(model));
  HLX_ASSIGN(Vocabulary vocabulary, readVocabulary(member(model, "vocab")));
  HLX_TRY(kind == "BPE"       ? readBytePairs(model, vocabulary, takesBytes, pipeline)
          : kind == "Unigram" ? readUnigram(model, vocabulary, pipeline)
                              : readWordPiece(model, vocabulary, pipeline));
  return vocabulary;
}

Result<TokenDecoder> readDecoder(const Json &decoder) {
  std::vector<TokenDecoder> steps;
  // Without a decoder, tokens are joined by spaces.
  if (decoder.is_null())
    steps.emplace_back([](const std::string &token) { return " " + token; });
  HLX_ASSIGN(auto parts, partsOf(decoder, "decoders"));
  for (const Json *part : parts) {
    const std::string type = typeOf(*part);
    if (type == "ByteLevel")
      steps.emplace_back([](const std::string &token) { return unescapeBytes(token).value_or(token); });
    else if (type == "ByteFallback")
      steps.emplace_back(decodeByteToken);
    else if (type == "Metaspace")
      steps.push_back(replacing(part->value("replacement", kMetaspace), " "));
    else if (type == "Replace" && part->at("pattern").contains("String"))
      steps.push_back(replacing(part->at("pattern").at("String"), part->at("content")));
    else if (type == "WordPiece")
      steps.push_back(wordPieceDecoder(*part));
    else if (type != "Fuse" && type != "Strip") // These two take the first space off a whole text.
      return refuse("decoder", type);
  }
  return TokenDecoder([steps](std::string token) {
    for (const TokenDecoder &step : steps)
      token = step(std::move(token));
    return token;
  });
}

} // namespace hlx::tokenizer_json
