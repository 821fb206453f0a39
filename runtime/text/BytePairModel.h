#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace hlx {

/// Turns one word into ids by merging its bytes, the pair of lowest rank first.
class BytePairModel {
public:
  /// Looks up by string_view without making a string.
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  template <typename Value>
  using WordMap = std::unordered_map<std::string, Value, Hash, std::equal_to<>>;

  struct Options {
    /// Whether a word that is in the vocabulary is taken whole, whatever the merges would give.
    bool ignoreMerges = false;
    /// Stands for a byte without a token. If negative, such a byte is left out.
    int32_t unknownToken = -1;
    /// Whether one unknown token stands for a whole run of such bytes.
    bool fuseUnknown = false;
  };

  /// The vocabulary's keys are raw bytes.
  BytePairModel(WordMap<int32_t> vocabulary, Options options);

  /// Adds the merge of the next rank. False if either part or their union is not in the vocabulary.
  bool addMerge(const std::string &left, const std::string &right);
  void encode(std::string_view word, std::vector<int32_t> &ids) const;
  uint64_t droppedBytes() const { return dropped; }

private:
  struct Merge {
    uint32_t rank;
    int32_t result;
  };
  const Merge *findMerge(int32_t left, int32_t right) const;
  std::vector<int32_t> splitIntoBytes(std::string_view word) const;
  void merge(std::vector<int32_t> &symbols) const;

  WordMap<int32_t> vocabulary;
  Options options;
  std::array<int32_t, 256> idOfByte{};
  std::unordered_map<uint64_t, Merge> merges;
  uint32_t nextRank = 0;

  mutable WordMap<std::vector<int32_t>> recentWords;
  mutable uint64_t dropped = 0;
};

} // namespace hlx
