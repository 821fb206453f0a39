#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// The operands of `hlx.delta_rule`.
struct DeltaInputs {
  Value query, key, value, logDecay, rate;

  static DeltaInputs of(DeltaRuleOp op) {
    return {op.getQuery(), op.getKey(), op.getValue(), op.getLogDecay(), op.getRate()};
  }
};

/// The result for a single token. Moves `state`, `[B, H, D, E]`, past it.
Value deltaRuleStep(Builder &b, const DeltaInputs &inputs, Value &state);

} // namespace hlx
