#pragma once

#include "runtime/text/models/PairMap.h"
#include "runtime/text/models/WordModel.h"

namespace hlx {

/// BPE: merges the units of a word, the pair of lowest rank first.
class BytePairModel final : public WordModel {
public:
  struct Options {
    /// Whether the units, and the vocabulary's keys, are raw bytes. Otherwise they are characters.
    bool isByteLevel = false;
    /// Whether a character without a token is spelled in byte tokens.
    bool byteFallback = false;
    /// Whether a word that is in the vocabulary is taken whole, whatever the merges would give.
    bool ignoreMerges = false;
    /// Stands for a unit without a token. Without it, such a unit is left out.
    int32_t unknownToken = kNoToken;
    /// Whether one unknown token stands for a whole run of such units.
    bool fuseUnknown = false;
  };

  BytePairModel(WordMap<int32_t> vocabulary, Options options);

  /// Adds the merge of the next rank. False if either part or their union is not in the vocabulary.
  bool addMerge(const std::string &left, const std::string &right);
  Status encode(std::string_view word, const WordTokens &tokens) const override;

private:
  struct Merge {
    uint32_t rank;
    int32_t result;
  };
  struct Symbol {
    int32_t id;
    uint32_t end;
  };
  /// `dropped` gets the offset of each byte that is left out.
  std::vector<Symbol> splitIntoUnits(std::string_view text, std::vector<uint32_t> &dropped) const;
  void merge(std::vector<Symbol> &symbols) const;

  WordMap<int32_t> vocabulary;
  Options options;
  std::array<int32_t, 256> idOfByte{};
  ByteFallback fallback;
  PairMap<Merge> merges;
  uint32_t nextRank = 0;
  /// How far the text after a token is taken into account.
  size_t lookahead;
};

} // namespace hlx
