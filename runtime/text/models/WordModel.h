#pragma once

#include "runtime/support/Status.h"

#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace hlx {

/// Looks up by string_view without making a string.
struct WordHash : std::hash<std::string_view> {
  using is_transparent = void;
};
template <typename Value>
using WordMap = std::unordered_map<std::string, Value, WordHash, std::equal_to<>>;

inline constexpr int32_t kNoToken = -1;

inline int32_t findId(const WordMap<int32_t> &vocabulary, std::string_view text) {
  auto found = vocabulary.find(text);
  return found == vocabulary.end() ? kNoToken : found->second;
}

/// Where a model puts the tokens of a word.
struct WordTokens {
  std::vector<int32_t> &ids;
  uint64_t &droppedBytes;
  /// If not null, gets the offset in the word at which each token ends.
  std::vector<size_t> *ends = nullptr;

  void add(int32_t id, size_t end) const {
    ids.push_back(id);
    if (ends)
      ends->push_back(end);
  }
};

/// Turns one word into tokens, in time and memory that are about linear in its length. Threads may share one.
class WordModel {
public:
  virtual ~WordModel() = default;
  virtual Status encode(std::string_view word, const WordTokens &tokens) const = 0;
};

/// The tokens `<0x00>` to `<0xFF>`, in which SentencePiece spells what its vocabulary lacks.
class ByteFallback {
public:
  /// Spells nothing.
  ByteFallback() { ids.fill(kNoToken); }
  explicit ByteFallback(const WordMap<int32_t> &vocabulary);

  static std::string nameOf(uint8_t byte);
  bool canSpell(std::string_view text) const;
  int32_t idOf(char byte) const { return ids[static_cast<uint8_t>(byte)]; }

private:
  std::array<int32_t, 256> ids{};
};

} // namespace hlx
