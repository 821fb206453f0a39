#include "runtime/text/Tokenizer.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace hlx {
namespace {

class ByteTokenizer final : public Tokenizer {
public:
  ByteTokenizer() { std::iota(bytes.begin(), bytes.end(), 0); }

  std::unique_ptr<Tokenizer> clone() const override { return makeByteTokenizer(); }
  Status encode(const Passage &passage, EncodedText &encoded) const override {
    const auto *first = reinterpret_cast<const uint8_t *>(passage.text.data());
    encoded.ids.insert(encoded.ids.end(), first, first + passage.text.size());
    encoded.marks.insert(encoded.marks.end(), passage.marks.begin(), passage.marks.end());
    return {};
  }
  std::string_view bytesOf(int32_t id) const override {
    if (id < 0 || id >= kPadToken)
      return {};
    return {reinterpret_cast<const char *>(&bytes[id]), 1};
  }
  bool isSpecial(int32_t id) const override { return id >= kPadToken && id < kByteVocabularySize; }
  int32_t addedToken(std::string_view) const override { return -1; }
  int32_t vocabularySize() const override { return kByteVocabularySize; }
  std::span<const int32_t> prefix() const override { return {}; }
  std::span<const int32_t> suffix() const override { return {}; }
  int32_t endToken() const override { return kEndToken; }

private:
  std::array<uint8_t, 256> bytes{};
};

} // namespace

Result<EncodedText> Tokenizer::encodeStart(std::string_view text) const {
  EncodedText encoded;
  HLX_TRY(encode({text}, encoded));
  // All but the part of the prefix that the text starts with.
  const std::span<const int32_t> whole = prefix();
  auto spelled = whole.begin();
  while (std::ranges::mismatch(std::span(spelled, whole.end()), encoded.ids).in1 != whole.end())
    ++spelled;
  encoded.ids.insert(encoded.ids.begin(), whole.begin(), spelled);
  return encoded;
}

Result<std::vector<int32_t>> Tokenizer::encodeWithTemplate(std::string_view text) const {
  HLX_ASSIGN(EncodedText encoded, encodeStart(text));
  encoded.ids.insert(encoded.ids.end(), suffix().begin(), suffix().end());
  return std::move(encoded.ids);
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  std::string text;
  for (int32_t id : ids)
    if (!isSpecial(id))
      text += bytesOf(id);
  return text;
}

std::unique_ptr<Tokenizer> makeByteTokenizer() { return std::make_unique<ByteTokenizer>(); }

} // namespace hlx
