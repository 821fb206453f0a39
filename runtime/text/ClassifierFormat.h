#pragma once

#include "runtime/plan/PlanFile.h"

namespace hlx {

/// What a classifier's plan says of its texts and labels, beyond its tokenizer.
struct ClassifierFormat {
  /// A part of a row: one of the tokenizer's own tokens, or the place of a text.
  struct Piece {
    enum Kind { Token, FirstText, SecondText };
    Kind kind;
    int32_t token = 0;
    /// Its value in `token_type_ids`.
    int32_t type = 0;
  };

  std::vector<std::string> classNames;
  /// How the tokenizer joins two texts.
  std::vector<Piece> pair;
  /// For a model without an attention mask, the token by which it finds a text's end. Otherwise -1.
  int32_t paddingToken = -1;
};

/// The key of `paddingToken` in the configuration of a plan's tokenizer.
inline constexpr const char *kPaddingTokenKey = "pad_token_id";

/// Nothing for a plan that names no classes.
Result<std::optional<ClassifierFormat>> loadClassifierFormat(const PlanFile &plan);

} // namespace hlx
