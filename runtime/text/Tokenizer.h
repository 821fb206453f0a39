#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace hlx {

/// Turns UTF-8 text into token ids and back. One object serves one thread at a time.
class Tokenizer {
public:
  virtual ~Tokenizer() = default;

  /// Appends the ids of `text`, without those of prefix() and suffix(). Added tokens in the text become their own ids.
  virtual Status encode(std::string_view text, std::vector<int32_t> &ids) const = 0;
  /// The bytes that an id stands for, which may be part of a UTF-8 character. Empty if the id has no text.
  virtual std::string_view bytesOf(int32_t id) const = 0;
  /// Whether the id is a control token, which is not shown as text.
  virtual bool isSpecial(int32_t id) const = 0;
  /// One more than the largest id.
  virtual int32_t vocabularySize() const = 0;

  /// What the tokenizer's template puts before and after a text, such as Llama 3's begin token.
  virtual std::span<const int32_t> prefix() const = 0;
  virtual std::span<const int32_t> suffix() const = 0;
  /// The token that ends a document, going by the usual names, or -1. A model's configuration knows better.
  virtual int32_t endToken() const = 0;
  /// How many bytes encode() has left out so far because the vocabulary has no token for them.
  virtual uint64_t droppedBytes() const { return 0; }

  /// The ids of `text` between prefix() and suffix().
  Result<std::vector<int32_t>> encodeWithTemplate(std::string_view text) const;
  /// The bytes of all ids that are not special.
  std::string decode(std::span<const int32_t> ids) const;
};

/// The byte tokenizer's ids 0 to 255 are bytes. These follow.
enum ByteToken : int32_t { kPadToken = 256, kBeginToken, kEndToken, kUnknownToken, kByteVocabularySize };

/// Has no prefix or suffix.
std::unique_ptr<Tokenizer> makeByteTokenizer();

/// Reads a Hugging Face tokenizer.json for byte-level BPE, and refuses other kinds by name. `name` is for messages.
Result<std::unique_ptr<Tokenizer>> parseTokenizer(std::string_view json, const std::string &name);

} // namespace hlx
