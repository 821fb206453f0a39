#include "compiler/ir/DeltaRule.h"

namespace hlx {

Value deltaRuleStep(Builder &b, const DeltaInputs &inputs, Value &state) {
  // Sums rather than matrix products, which would round the state to 16 bits on some targets.
  auto recall = [&](Value row) { return b.sum(b.mul(b.swapAxes(row, 2, 3), state), {2}, true); };
  state = b.mul(state, b.unary(UnaryKind::Exp, inputs.logDecay));
  Value correction = b.mul(b.sub(inputs.value, recall(inputs.key)), inputs.rate);
  state = b.add(state, b.mul(b.swapAxes(inputs.key, 2, 3), correction));
  return recall(inputs.query);
}

} // namespace hlx
