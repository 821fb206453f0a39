#pragma once

#include "runtime/text/models/ByteTrie.h"
#include "runtime/text/models/WordModel.h"

namespace hlx {

/// Unigram: takes the tokens whose scores have the highest sum.
class UnigramModel final : public WordModel {
public:
  struct Entry {
    std::string text;
    double score;
  };

  /// An entry's index is its id. Without `unknownToken`, a character that no token holds is an error.
  UnigramModel(const std::vector<Entry> &entries, int32_t unknownToken, const ByteFallback &fallback);

  Status encode(std::string_view word, const WordTokens &tokens) const override;

private:
  /// For each offset in the word, the last token of the best path to it.
  std::vector<int32_t> findBestPaths(std::string_view word) const;
  Status addUnknown(std::string_view word, size_t begin, size_t end, const WordTokens &tokens) const;

  ByteTrie trie;
  std::vector<double> scores;
  std::vector<uint32_t> lengths;
  size_t longestBytes = 4;
  int32_t unknownToken;
  double unknownScore = 0;
  ByteFallback fallback;
};

} // namespace hlx
