#pragma once

#include "runtime/support/Status.h"

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace hlx {

/// A text that is one token wherever it stands, such as `<|endoftext|>`.
struct AddedToken {
  std::string content;
  int32_t id = 0;
  /// Whether it counts only between characters that are not part of a word.
  bool singleWord = false;
  /// Whether it swallows the white space on that side.
  bool stripLeft = false;
  bool stripRight = false;
};

class AddedTokens {
public:
  void add(AddedToken token);

  /// Appends the ids of the added tokens in `text`, leftmost and longest first, and hands each stretch between them to
  /// `encodeBetween`.
  Status split(std::string_view text, std::vector<int32_t> &ids,
               const std::function<Status(std::string_view)> &encodeBetween) const;

private:
  const AddedToken *longestAt(std::string_view text) const;

  /// Each list is longest first.
  std::array<std::vector<AddedToken>, 256> byFirstByte;
};

} // namespace hlx
