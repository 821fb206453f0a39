#include "compiler/models/layers/Routing.h"

namespace hlx::transformer {
namespace {

/// `[E]`: each expert's share of the choices.
Value loadOf(Builder &b, const Routing &routing) {
  int64_t experts = shapeOf(routing.probabilities)[1];
  Value isChosen = b.compare(Predicate::Eq, b.reshape(routing.choices, {-1}), b.iota({experts, 1}, 0));
  return b.mean(b.convert(isChosen, b.getF32Type()), {1});
}

Value imbalance(Builder &b, Value load, Value probability) {
  return b.mul(b.sumAll(b.mul(load, probability)), double(sizeOf(load)));
}

} // namespace

Routing route(Builder &b, Value logits, const Experts &experts) {
  Value probabilities = b.softmax(logits);
  auto [shares, choices] = b.topK(probabilities, experts.perToken);
  return {probabilities, choices, experts.normalize ? b.div(shares, b.sum(shares, {1}, true)) : shares};
}

Value mixExperts(Builder &b, Value tokens, const Routing &routing, ExpertBody body) {
  Value results = dispatchToExperts(b, tokens, routing.choices, shapeOf(routing.probabilities)[1], body);
  return b.sum(b.mul(results, b.unsqueeze(routing.shares, 2)), {1});
}

void BalanceLoss::add(Builder &b, const Routing &routing) {
  if (balancing.weight == 0)
    return;
  auto accumulate = [&](Value &sum, Value term) { sum = sum ? b.add(sum, term) : term; };
  Value load = loadOf(b, routing), probability = b.mean(routing.probabilities, {0});
  if (balancing.kind == Balancing::Kind::EachLayer)
    return accumulate(losses, b.mul(imbalance(b, load, probability), balancing.weight / double(routedLayers)));
  accumulate(loads, load);
  accumulate(probabilities, probability);
  perToken = shapeOf(routing.choices)[1];
}

Value BalanceLoss::total(Builder &b) const {
  if (!loads)
    return losses;
  return b.mul(imbalance(b, loads, probabilities),
               balancing.weight * double(perToken) / double(routedLayers * routedLayers));
}

} // namespace hlx::transformer
