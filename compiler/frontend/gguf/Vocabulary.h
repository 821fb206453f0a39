// A tokenizer, between the `tokenizer.` keys of a GGUF file and the JSON that a plan carries.
#pragma once

#include "runtime/tensor/gguf/Metadata.h"

namespace hlx::gguf {

/// With the format's numbers.
enum class TokenType : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

/// SentencePiece's sign for a space.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

/// As in Model.
struct Vocabulary {
  /// A tokenizer.json, or empty if there is no tokenizer.
  std::string json;
  std::string config;
  int32_t beginToken = -1;
  std::vector<int32_t> endTokens;
};

/// A kind of tokenizer that is not known keeps its name in the JSON, where whoever needs the tokenizer refuses it.
Result<Vocabulary> readVocabulary(const Metadata &metadata);

/// Replaces the `tokenizer.` keys. `size` is the number of the embedding's rows.
Status writeVocabulary(const Vocabulary &vocabulary, int64_t size, Metadata &metadata,
                       std::vector<std::string> &warnings);

} // namespace hlx::gguf
