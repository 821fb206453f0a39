#pragma once

#include "runtime/data/Dataset.h"

namespace hlx::data {

/// How token ids feed a model's inputs.
struct TokenLayout {
  enum Role { Ids, Labels, AttentionMask, Positions, TokenTypes, RecordStarts, RoleCount };
  struct Input {
    Role role;
    ElementType type;
    /// Whether one row serves the whole batch.
    bool isShared;
  };

  /// Recognises the inputs by their usual names, and refuses a model that text cannot feed.
  static Result<TokenLayout> of(std::span<const BatchInput> inputs);

  std::vector<Input> inputs;
  int64_t sequence = 0;
  /// Every id is below this.
  int64_t idLimit = 0;
  /// Whether a label is the next token. Otherwise it is the same token, for a model that shifts its labels itself.
  bool shiftLabels = true;
};

} // namespace hlx::data
