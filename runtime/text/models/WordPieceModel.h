#pragma once

#include "runtime/text/models/ByteTrie.h"
#include "runtime/text/models/WordModel.h"

namespace hlx {

/// WordPiece: takes the longest token again and again. A word that cannot be covered so is one unknown token.
class WordPieceModel final : public WordModel {
public:
  /// Tokens inside a word start with `continuationPrefix`. A word of more than `mostCharacters` is unknown.
  WordPieceModel(const WordMap<int32_t> &vocabulary, std::string_view continuationPrefix, int32_t unknownToken,
                 size_t mostCharacters);

  Status encode(std::string_view word, const WordTokens &tokens) const override;

private:
  ByteTrie firstTokens, laterTokens;
  int32_t unknownToken;
  size_t mostCharacters;
};

} // namespace hlx
