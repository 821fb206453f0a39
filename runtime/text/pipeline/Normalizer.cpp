#include "runtime/text/pipeline/Normalizer.h"

#include "runtime/text/unicode/Spaces.h"

namespace hlx {

Stage rewriteMatches(Regex pattern, Rewrite rewrite) {
  return [pattern = std::move(pattern), rewrite = std::move(rewrite)](const Piece &piece, const PieceSink &next) {
    PieceBuffer result;
    for (size_t done = 0; done < piece.text.size();) {
      Regex::Match match{};
      HLX_TRY(pattern.find(piece.text, done, match));
      if (done == 0 && match.begin == match.end)
        return next(piece);
      result.keep(piece.slice(done, match.begin));
      if (const Piece old = piece.slice(match.begin, match.end); !old.text.empty()) {
        const Result<std::string> replacement = rewrite(old.text);
        HLX_TRY(replacement.status());
        result.replace(old, *replacement);
      }
      done = match.end;
    }
    return next(result.piece(piece.start));
  };
}

Stage replaceMatches(Regex pattern, std::string replacement) {
  return rewriteMatches(std::move(pattern),
                        [replacement = std::move(replacement)](std::string_view) { return Result(replacement); });
}

Stage toNormalForm(unicode::NormalForm form) {
  // An ASCII character never combines with what is before it, so the text can be normalised run by run.
  return rewriteMatches(*Regex::compile(R"([\x00-\x7F]?[^\x00-\x7F]+)"),
                        [form](std::string_view run) { return unicode::normalized(run, form); });
}

Stage toLowerCase() {
  return rewriteMatches(*Regex::compile(R"([A-Z]+|[^\x00-\x7F]+)"),
                        [](std::string_view run) { return unicode::inCase(run, unicode::Case::Lower); });
}

Stage stripSpaces(bool left, bool right) {
  return [=](const Piece &piece, const PieceSink &next) {
    const size_t end = piece.text.size() - (right ? trailingSpaceBytes(piece.text) : 0);
    const bool stripsLeft = left && piece.start != Piece::Continued;
    return next(piece.slice(stripsLeft ? leadingSpaceBytes(piece.text.substr(0, end)) : 0, end));
  };
}

Stage prepend(std::string prefix, bool firstPieceOnly, bool once) {
  return [=, prefix = std::move(prefix)](const Piece &piece, const PieceSink &next) {
    const bool applies = firstPieceOnly ? piece.start == Piece::OfText : piece.start != Piece::Continued;
    if (!applies || (once && piece.text.starts_with(prefix)))
      return next(piece);
    PieceBuffer result;
    result.replace(piece.slice(0, 1), prefix);
    result.keep(piece);
    return next(result.piece(piece.start));
  };
}

} // namespace hlx
