// The readers of a tokenizer.json's parts. They let the JSON library's exceptions pass, for parseTokenizer to report.
#pragma once

#include "runtime/support/Text.h"
#include "runtime/text/pipeline/Pipeline.h"

#include <nlohmann/json.hpp>

namespace hlx::tokenizer_json {

using Json = nlohmann::json;

inline constexpr int64_t kMaxVocabulary = 1 << 22;
/// What SentencePiece writes for a space.
inline constexpr const char *kMetaspace = "\u2581";

/// Null if the key is absent, or `object` is no object.
const Json &member(const Json &object, const char *key);
std::string typeOf(const Json &object);
Status refuse(const char *part, std::string_view kind);
std::string causeOf(const Json::exception &error);
/// The members of a Sequence, or the one part that stands in its place.
Result<std::vector<const Json *>> partsOf(const Json &part, const char *listKey);
Result<int32_t> readId(const Json &value);
/// All but the id.
AddedToken readAddedToken(const Json &entry);

Status readNormalizer(const Json &normalizer, Pipeline &pipeline);
/// With `modelTakesBytes`, `ByteLevel` leaves the bytes as they are instead of escaping them.
Status readPreTokenizer(const Json &preTokenizer, bool modelTakesBytes, Pipeline &pipeline);
void addMetaspace(const std::string &replacement, PrefixSpace prefixSpace, bool splits, Pipeline &pipeline);

/// "BPE", "Unigram" or "WordPiece".
Result<std::string> kindOfModel(const Json &model);
/// Returns the ids by the tokens' text in the file.
Result<WordMap<int32_t>> readModel(const Json &model, bool takesBytes, Pipeline &pipeline);

/// Turns a token's text in the file into the bytes that it stands for.
using TokenDecoder = std::function<std::string(std::string token)>;
Result<TokenDecoder> readDecoder(const Json &decoder);

} // namespace hlx::tokenizer_json
