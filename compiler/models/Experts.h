// Routing for a mixture of experts.
#pragma once

#include "compiler/ir/ExpertDispatch.h"
#include "compiler/models/Config.h"

namespace hlx::transformer {

struct Routing {
  /// `[N, E]`
  Value probabilities;
  /// `[N, K]`: each token's experts and their shares of its output.
  Value choices, shares;
};

/// From the router's `[N, E]` logits.
Routing route(Builder &b, Value logits, const Experts &experts);

/// The Switch Transformer's loss: `E * sum over e of (share of the choices of e) * (mean probability of e)`, which is
/// one when the load is even.
Value balanceLoss(Builder &b, const Routing &routing);

/// Runs `body` on each of the `[N, width]` tokens for each of its experts, and sums the results by their shares.
Value mixExperts(Builder &b, Value tokens, const Routing &routing, ExpertBody body);

} // namespace hlx::transformer
