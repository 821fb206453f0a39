#include "runtime/text/Tokenizer.h"

#include <array>
#include <numeric>

namespace hlx {
namespace {

class ByteTokenizer final : public Tokenizer {
public:
  ByteTokenizer() { std::iota(bytes.begin(), bytes.end(), 0); }

  Status encode(std::string_view text, std::vector<int32_t> &ids) const override {
    const auto *first = reinterpret_cast<const uint8_t *>(text.data());
    ids.insert(ids.end(), first, first + text.size());
    return {};
  }
  std::string_view bytesOf(int32_t id) const override {
    if (id < 0 || id >= kPadToken)
      return {};
    return {reinterpret_cast<const char *>(&bytes[id]), 1};
  }
  bool isSpecial(int32_t id) const override { return id >= kPadToken && id < kByteVocabularySize; }
  int32_t vocabularySize() const override { return kByteVocabularySize; }
  std::span<const int32_t> prefix() const override { return {}; }
  std::span<const int32_t> suffix() const override { return {}; }
  int32_t endToken() const override { return kEndToken; }

private:
  std::array<uint8_t, 256> bytes{};
};

} // namespace

Result<std::vector<int32_t>> Tokenizer::encodeWithTemplate(std::string_view text) const {
  std::vector<int32_t> ids(prefix().begin(), prefix().end());
  HLX_TRY(encode(text, ids));
  ids.insert(ids.end(), suffix().begin(), suffix().end());
  return ids;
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
