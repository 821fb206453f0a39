// The gated delta rule. Each head has a state `M`, `[keySize, valueSize]`, which starts at zero. At each token:
//
//   M = exp(logDecay) M                  forget
//   M = M + key' rate (value - key M)    correct what the key recalls
//   output = query M
#pragma once

#include "compiler/ir/Builder.h"

namespace hlx::transformer {

struct DeltaInputs {
  /// `[B, H, S, keySize]` twice, and `[B, H, S, valueSize]`. Keys have length one.
  Value query, key, value;
  /// `[B, H, S, 1]`
  Value logDecay, rate;
};

/// The outputs of a whole sequence, `[B, H, S, valueSize]`. Within a chunk of tokens the rule is a few matrix products,
/// and only the state passes from chunk to chunk, so memory is linear in S.
Value deltaRuleInChunks(Builder &b, const DeltaInputs &inputs);

/// The output of a single token. Moves `state`, `[B, H, keySize, valueSize]`, past it.
Value deltaRuleStep(Builder &b, const DeltaInputs &inputs, Value &state);

} // namespace hlx::transformer
