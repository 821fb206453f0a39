#pragma once

#include "runtime/text/TokenizerConfig.h"
#include "runtime/text/models/ByteTrie.h"
#include "runtime/text/pipeline/Piece.h"

#include <bitset>

namespace hlx {

/// Finds added tokens in a text.
class AddedTokens {
public:
  /// Replaces an earlier token with the same text.
  void add(AddedToken token);

  /// Hands the added tokens in `piece`, leftmost and longest first, to `takeToken`, and each stretch between them to
  /// `takeStretch`.
  Status split(const Piece &piece, const std::function<void(int32_t id, const Piece &)> &takeToken,
               const PieceSink &takeStretch) const;
  /// Whether the text ends with one of them.
  bool endText(std::string_view text) const;

private:
  const AddedToken *longestAt(std::string_view text) const;

  std::vector<AddedToken> tokens;
  /// Leads to indices of `tokens`.
  ByteTrie trie;
  std::bitset<256> firstBytes;
  size_t longestBytes = 0;
};

} // namespace hlx
