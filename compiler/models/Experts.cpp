#include "compiler/models/Experts.h"

namespace hlx::transformer {

Routing route(Builder &b, Value logits, const Experts &experts) {
  Value probabilities = b.softmax(logits);
  auto [shares, choices] = b.topK(probabilities, experts.perToken);
  return {probabilities, choices, experts.normalize ? b.div(shares, b.sum(shares, {1}, true)) : shares};
}

Value balanceLoss(Builder &b, const Routing &routing) {
  int64_t experts = shapeOf(routing.probabilities)[1];
  Value isChosen = b.compare(Predicate::Eq, b.reshape(routing.choices, {-1}), b.iota({experts, 1}, 0));
  Value load = b.mean(b.convert(isChosen, b.getF32Type()), {1});
  return b.mul(b.sumAll(b.mul(load, b.mean(routing.probabilities, {0}))), double(experts));
}

Value mixExperts(Builder &b, Value tokens, const Routing &routing, ExpertBody body) {
  Value results = dispatchToExperts(b, tokens, routing.choices, shapeOf(routing.probabilities)[1], body);
  return b.sum(b.mul(results, b.unsqueeze(routing.shares, 2)), {1});
}

} // namespace hlx::transformer
