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

/// Runs `body` on each of the `[N, width]` tokens for each of its experts, and sums the results by their shares.
Value mixExperts(Builder &b, Value tokens, const Routing &routing, ExpertBody body);

/// Gathers the load-balancing loss over a model's layers. Its core is the Switch Transformer's
/// `E * sum over e of (share of the choices of e) * (mean probability of e)`, which is one when the load is even.
class BalanceLoss {
public:
  BalanceLoss(const Balancing &balancing, int64_t routedLayers) : balancing(balancing), routedLayers(routedLayers) {}

  void add(Builder &b, const Routing &routing);
  /// The weighted loss, or null if there is none.
  Value total(Builder &b) const;

private:
  Balancing balancing;
  int64_t routedLayers, perToken = 0;
  /// Sums over the layers: of their losses, or of the two `[E]` factors of the pooled loss.
  Value losses, loads, probabilities;
};

} // namespace hlx::transformer
