#pragma once

#include "runtime/support/Status.h"
#include "runtime/text/TokenizerConfig.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace hlx {

/// A text to encode, and where it stands.
struct Passage {
  std::string_view text;
  /// The end of the text that this one goes on from, if any. What a tokenizer does only at the start of a text, such
  /// as adding a space, is then left out.
  std::string_view before;
  /// Empty, or 0 or 1 for each byte of `text`. A token is marked if any of its bytes is.
  std::string_view marks;
};

struct EncodedText {
  std::vector<int32_t> ids;
  /// One for each id, if the passages have marks.
  std::vector<uint8_t> marks;
  /// The bytes that were left out because the vocabulary has no token for them.
  uint64_t droppedBytes = 0;
};

/// Turns UTF-8 text into token ids and back. One object serves one thread at a time.
class Tokenizer {
public:
  virtual ~Tokenizer() = default;

  /// Another of the same kind, for another thread. The two share their tables.
  virtual std::unique_ptr<Tokenizer> clone() const = 0;

  /// Appends the ids of a passage, without those of prefix() and suffix(). Added tokens in it become their own ids.
  virtual Status encode(const Passage &passage, EncodedText &encoded) const = 0;
  /// The bytes that an id stands for inside a text, which may be part of a UTF-8 character. Empty if it has no text.
  virtual std::string_view bytesOf(int32_t id) const = 0;
  /// Whether the id is a control token, which is not shown as text.
  virtual bool isSpecial(int32_t id) const = 0;
  /// The id of the added token with this text, or -1.
  virtual int32_t addedToken(std::string_view content) const = 0;
  /// One more than the largest id.
  virtual int32_t vocabularySize() const = 0;

  /// What the tokenizer's template puts before and after a text, such as Llama 3's begin token.
  virtual std::span<const int32_t> prefix() const = 0;
  virtual std::span<const int32_t> suffix() const = 0;
  /// The token that ends a document, going by the usual names, or -1. A model's configuration knows better.
  virtual int32_t endToken() const = 0;

  /// The ids of a text's beginning. They start with prefix() once, whether or not the text spells it out.
  Result<EncodedText> encodeStart(std::string_view text) const;
  /// The ids of a whole text, between prefix() and suffix().
  Result<std::vector<int32_t>> encodeWithTemplate(std::string_view text) const;
  /// The bytes of all ids that are not special, as they go on from earlier text: a first space is kept.
  std::string decode(std::span<const int32_t> ids) const;
};

/// The byte tokenizer's ids 0 to 255 are bytes. These follow.
enum ByteToken : int32_t { kPadToken = 256, kBeginToken, kEndToken, kUnknownToken, kByteVocabularySize };

/// Has no prefix or suffix.
std::unique_ptr<Tokenizer> makeByteTokenizer();

/// Reads a Hugging Face tokenizer.json, and refuses by name what it does not know. `name` is for messages.
Result<std::unique_ptr<Tokenizer>> parseTokenizer(std::string_view json, const std::string &name,
                                                  const TokenizerConfig &config = {});

} // namespace hlx
