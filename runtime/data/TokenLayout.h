#pragma once

#include "runtime/data/Dataset.h"

#include <algorithm>

namespace hlx::data {

/// How token ids feed a model's inputs.
struct TokenLayout {
  enum Role { Ids, Labels, AttentionMask, Positions, TokenTypes, RecordStarts, RoleCount };
  struct Input {
    Role role;
    ElementType type;
    /// Whether one row serves the whole batch.
    bool isShared;
    /// Whether it takes the rejected answer of a pair.
    bool isRejected;
  };

  /// Recognises the inputs by their usual names, and refuses a model that text cannot feed.
  static Result<TokenLayout> of(std::span<const BatchInput> inputs);

  bool takesPairs() const { return std::ranges::any_of(inputs, &Input::isRejected); }

  std::vector<Input> inputs;
  int64_t sequence = 0;
  /// Every id is below this.
  int64_t idLimit = 0;
  /// Whether a label is the next token. Otherwise it is the same token, for a model that shifts its labels itself.
  bool shiftLabels = true;
  /// Which of the two sets of inputs a dataset fills, where the model takes pairs.
  bool fillsRejected = false;
};

} // namespace hlx::data
