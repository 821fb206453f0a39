// Reads a Hugging Face tokenizer.json.
#include "runtime/text/json/Readers.h"

namespace hlx::tokenizer_json {
namespace {

constexpr size_t kMaxSequenceLength = 64;
constexpr const char *kEndTokenNames[] = {"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<|im_end|>"};

void setToken(Pipeline &pipeline, int32_t id, Pipeline::Token token) {
  if (id >= std::ssize(pipeline.tokens))
    pipeline.tokens.resize(id + 1);
  pipeline.tokens[id] = std::move(token);
}

Status addToken(AddedToken token, std::string bytes, Pipeline &pipeline) {
  setToken(pipeline, token.id, {std::move(bytes), token.special});
  pipeline.addedTokenIds[token.content] = token.id;
  if (!token.normalized) {
    pipeline.rawAddedTokens.add(std::move(token));
    return {};
  }
  const std::string content = token.content;
  return runStages(pipeline.normalizers, {content}, [&](const Piece &normalized) {
    token.content = normalized.text;
    pipeline.normalizedAddedTokens.add(token);
    return Status();
  });
}

/// The file's added tokens, and then those that only the configuration has.
Result<std::vector<AddedToken>> listAddedTokens(const Json &entries, const TokenizerConfig &config,
                                                const WordMap<int32_t> &vocabulary, int32_t vocabularySize) {
  std::vector<AddedToken> tokens;
  WordMap<int32_t> indexOfText;
  std::map<int32_t, std::string> textOfId;
  int32_t freeId = vocabularySize;
  auto append = [&](const AddedToken &token) {
    indexOfText[token.content] = static_cast<int32_t>(tokens.size());
    textOfId[token.id] = token.content;
    freeId = std::max(freeId, token.id + 1);
    tokens.push_back(token);
  };
  for (const Json &entry : entries) {
    AddedToken token = readAddedToken(entry);
    HLX_ASSIGN(token.id, readId(entry.at("id")));
    append(token);
  }

  for (AddedToken token : config.addedTokens) {
    if (const int32_t index = findId(indexOfText, token.content); index >= 0) {
      if (token.hasOptions) {
        token.id = tokens[index].id;
        tokens[index] = token;
      }
      continue;
    }
    if (const int32_t known = findId(vocabulary, token.content); known != kNoToken)
      token.id = known;
    else if (token.id < 0)
      token.id = freeId;
    else if (textOfId.contains(token.id))
      return Status::error("'added_tokens_decoder' gives the id ", token.id, " to ", inQuotes(token.content),
                           ", but it belongs to ", inQuotes(textOfId[token.id]));
    append(token);
  }
  return tokens;
}

Status readTokens(const Json &root, const TokenizerConfig &config, bool takesBytes, bool isByteLevel,
                  Pipeline &pipeline) {
  HLX_ASSIGN(WordMap<int32_t> vocabulary, readModel(root.at("model"), takesBytes, pipeline));
  const Json byteLevel = {{"type", "ByteLevel"}};
  HLX_ASSIGN(TokenDecoder decode, readDecoder(isByteLevel ? byteLevel : member(root, "decoder")));
  for (const auto &[text, id] : vocabulary)
    setToken(pipeline, id, {decode(text)});

  HLX_ASSIGN(std::vector<AddedToken> added,
             listAddedTokens(member(root, "added_tokens"), config, vocabulary, std::ssize(pipeline.tokens)));
  for (const AddedToken &token : added)
    HLX_TRY(addToken(token, token.special || isByteLevel ? token.content : decode(token.content), pipeline));
  for (const char *name : kEndTokenNames)
    if (pipeline.endToken < 0)
      pipeline.endToken = findId(pipeline.addedTokenIds, name);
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

Status readPostProcessor(const Json &postProcessor, Pipeline &pipeline) {
  HLX_ASSIGN(auto parts, partsOf(postProcessor, "processors"));
  for (const Json *part : parts) {
    std::string type = typeOf(*part);
    std::vector<int32_t> before;
    if (type == "TemplateProcessing") {
      HLX_TRY(readTemplate(*part, before, pipeline.suffix));
    } else if (type == "RobertaProcessing" || type == "BertProcessing") {
      HLX_ASSIGN(before.emplace_back(), readId(part->at("cls").at(1)));
      HLX_ASSIGN(pipeline.suffix.emplace_back(), readId(part->at("sep").at(1)));
    } else if (type != "ByteLevel") {
      return refuse("post-processor", type);
    }
    pipeline.prefix.insert(pipeline.prefix.begin(), before.begin(), before.end());
  }
  for (const auto *ids : {&pipeline.prefix, &pipeline.suffix})
    for (int32_t id : *ids)
      if (id >= std::ssize(pipeline.tokens))
        return Status::error("the post-processor adds the id ", id, ", which is not in the vocabulary");
  return {};
}

Status readPipeline(std::string_view text, const TokenizerConfig &config, Pipeline &pipeline) try {
  const Json root = Json::parse(text);
  const Json &model = member(root, "model");
  HLX_ASSIGN(std::string kind, kindOfModel(model));
  HLX_ASSIGN(auto preTokenizers, partsOf(member(root, "pre_tokenizer"), "pretokenizers"));
  auto isByteLevel = [](const Json *part) { return typeOf(*part) == "ByteLevel"; };
  const bool takesBytes = kind == "BPE" && !preTokenizers.empty() && isByteLevel(preTokenizers.back());

  if (config.llamaPrefixSpace && kind == "BPE" && !takesBytes && member(model, "byte_fallback") == true) {
    addMetaspace(kMetaspace, *config.llamaPrefixSpace, false, pipeline);
  } else {
    HLX_TRY(readNormalizer(member(root, "normalizer"), pipeline));
    HLX_TRY(readPreTokenizer(member(root, "pre_tokenizer"), takesBytes, pipeline));
  }
  HLX_TRY(readTokens(root, config, takesBytes, std::ranges::any_of(preTokenizers, isByteLevel), pipeline));
  return readPostProcessor(member(root, "post_processor"), pipeline);
} catch (const Json::parse_error &error) {
  return Status::error("it is not valid JSON at byte ", error.byte, "; expected a Hugging Face tokenizer.json");
} catch (const Json::exception &error) {
  return Status::error("it is not a valid tokenizer.json: ", causeOf(error));
}

/// Opens nested Sequences too.
Status collectParts(const Json &part, const char *listKey, size_t &budget, std::vector<const Json *> &parts) {
  if (budget-- == 0)
    return Status::error("there are more than ", kMaxSequenceLength, " ", listKey);
  if (typeOf(part) != "Sequence")
    parts.push_back(&part);
  else
    for (const Json &element : part.at(listKey))
      HLX_TRY(collectParts(element, listKey, budget, parts));
  return {};
}

} // namespace

const Json &member(const Json &object, const char *key) {
  static const Json absent;
  auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string typeOf(const Json &object) { return object.at("type").get<std::string>(); }

Status refuse(const char *part, std::string_view kind) {
  return Status::error("the ", part, " ", inQuotes(kind), " is not supported");
}

std::string causeOf(const Json::exception &error) {
  const std::string_view message = error.what();
  return printable(message.substr(message.find(' ') + 1)); // After "[json.exception.kind.number] ".
}

Result<std::vector<const Json *>> partsOf(const Json &part, const char *listKey) {
  std::vector<const Json *> parts;
  size_t budget = kMaxSequenceLength + 1;
  if (!part.is_null())
    HLX_TRY(collectParts(part, listKey, budget, parts));
  return parts;
}

Result<int32_t> readId(const Json &value) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() >= kMaxVocabulary)
    return Status::error("a token id is not a whole number below ", kMaxVocabulary);
  return value.get<int32_t>();
}

AddedToken readAddedToken(const Json &entry) {
  return {.content = entry.at("content").get<std::string>(),
          .special = member(entry, "special") == true,
          .normalized = member(entry, "normalized") == true,
          .singleWord = member(entry, "single_word") == true,
          .stripLeft = member(entry, "lstrip") == true,
          .stripRight = member(entry, "rstrip") == true};
}

} // namespace hlx::tokenizer_json

namespace hlx {

Result<std::unique_ptr<Tokenizer>> parseTokenizer(std::string_view json, const std::string &name,
                                                  const TokenizerConfig &config) {
  Pipeline pipeline;
  if (Status status = tokenizer_json::readPipeline(json, config, pipeline); !status.ok())
    return Status::error(printable(name), ": ", status.message());
  return makeTokenizer(std::move(pipeline));
}

} // namespace hlx
