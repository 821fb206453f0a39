#include "runtime/text/pipeline/PreTokenizer.h"

namespace hlx {
namespace {

/// Takes the delimiters and the stretches between them in order, and hands on the words that they make.
class WordJoiner {
public:
  WordJoiner(const Piece &piece, SplitBehavior behavior, const PieceSink &next)
      : piece(piece), behavior(behavior), next(next) {}

  /// The part reaches from the end of the last one to `partEnd`.
  Status add(size_t partEnd, bool isDelimiter) {
    if (partEnd == end)
      return {};
    if (!joins(isDelimiter))
      HLX_TRY(finishWord());
    end = partEnd;
    lastIsDelimiter = isDelimiter;
    return {};
  }

  Status finishWord() {
    const size_t wordBegin = std::exchange(begin, end);
    const bool isDropped = behavior == SplitBehavior::Removed && lastIsDelimiter;
    return wordBegin == end || isDropped ? Status() : next(piece.slice(wordBegin, end));
  }

private:
  bool joins(bool isDelimiter) const {
    return (behavior == SplitBehavior::MergedWithPrevious && isDelimiter && !lastIsDelimiter) ||
           (behavior == SplitBehavior::MergedWithNext && !isDelimiter && lastIsDelimiter) ||
           (behavior == SplitBehavior::Contiguous && isDelimiter == lastIsDelimiter);
  }

  const Piece &piece;
  SplitBehavior behavior;
  const PieceSink &next;
  size_t begin = 0, end = 0;
  bool lastIsDelimiter = false;
};

} // namespace

Stage splitAt(Regex pattern, SplitBehavior behavior, bool invert) {
  return [=, pattern = std::move(pattern)](const Piece &piece, const PieceSink &next) {
    WordJoiner words(piece, behavior, next);
    for (Regex::Match match{}; match.end < piece.text.size();) {
      HLX_TRY(pattern.find(piece.text, match.end, match));
      HLX_TRY(words.add(match.begin, invert));
      HLX_TRY(words.add(match.end, !invert));
    }
    return words.finishWord();
  };
}

} // namespace hlx
