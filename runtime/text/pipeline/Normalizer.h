// Stages that rewrite a piece.
#pragma once

#include "runtime/text/pipeline/Piece.h"
#include "runtime/text/pipeline/Regex.h"
#include "runtime/text/unicode/Unicode.h"

namespace hlx {

using Rewrite = std::function<Result<std::string>(std::string_view match)>;

Stage rewriteMatches(Regex pattern, Rewrite rewrite);
Stage replaceMatches(Regex pattern, std::string replacement);
Stage toNormalForm(unicode::NormalForm form);
Stage toLowerCase();
Stage stripSpaces(bool left, bool right);

/// Puts `prefix` before each piece, or only before the text's first. With `once`, not if the piece starts with it.
Stage prepend(std::string prefix, bool firstPieceOnly, bool once);

} // namespace hlx
