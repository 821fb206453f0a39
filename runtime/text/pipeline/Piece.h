#pragma once

#include "runtime/support/Status.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace hlx {

/// A part of a text on its way through a tokenizer.
struct Piece {
  enum Start {
    /// It begins the whole text.
    OfText,
    /// It begins where the tokenizer has cut the text.
    AfterCut,
    /// It goes on from text that was encoded apart, with no cut between them.
    Continued
  };

  std::string_view text;
  /// See Passage::marks.
  std::string_view marks;
  Start start = AfterCut;

  Piece slice(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), marks.empty() ? marks : marks.substr(begin, end - begin),
            begin == 0 ? start : AfterCut};
  }
  Piece from(size_t begin) const { return slice(begin, text.size()); }
  bool hasMark() const { return marks.find('\1') != marks.npos; }
};

using PieceSink = std::function<Status(const Piece &)>;

/// Builds a changed copy of a piece, whose marks follow its text.
class PieceBuffer {
public:
  void keep(const Piece &piece) {
    text += piece.text;
    marks += piece.marks;
  }
  /// Writes `replacement` with the marks of the bytes that it stands for.
  void replace(const Piece &old, std::string_view replacement) {
    text += replacement;
    for (size_t i = 0; i < replacement.size() && !old.marks.empty(); ++i)
      marks += old.marks[std::min(i, old.marks.size() - 1)];
  }
  Piece piece(Piece::Start start) const { return {text, marks, start}; }

private:
  std::string text, marks;
};

/// One step of a tokenizer. It hands `next` what becomes of a piece: another text if it is a normalizer, or its parts
/// if it is a pre-tokenizer.
using Stage = std::function<Status(const Piece &piece, const PieceSink &next)>;

} // namespace hlx
