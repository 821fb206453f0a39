#pragma once

#include "runtime/text/pipeline/Piece.h"

namespace hlx {

/// SentencePiece's compiled normalisation rules, given in Base64: the normalizer `Precompiled`.
Result<Stage> mapCharacters(std::string_view base64);

} // namespace hlx
