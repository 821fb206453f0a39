// Stages that cut a piece into words.
#pragma once

#include "runtime/text/pipeline/Piece.h"
#include "runtime/text/pipeline/Regex.h"

namespace hlx {

/// What becomes of a delimiter.
enum class SplitBehavior { Isolated, Removed, MergedWithPrevious, MergedWithNext, Contiguous };

/// The delimiters are the pattern's matches or, with `invert`, the stretches between them.
Stage splitAt(Regex pattern, SplitBehavior behavior, bool invert = false);

/// How GPT-2, and the pre-tokenizer `ByteLevel`, cut text.
inline constexpr const char *kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

} // namespace hlx
