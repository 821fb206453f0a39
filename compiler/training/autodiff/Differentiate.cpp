#include "compiler/training/autodiff/Differentiate.h"

#include "compiler/training/autodiff/Rules.h"
#include "compiler/transforms/decompose/Decompose.h"

namespace hlx {
namespace {

/// The floats that depend on an input through floats alone, and through no op that stops gradients.
DenseSet<Value> findActive(mlir::Block &block, ValueRange inputs) {
  DenseSet<Value> active(inputs.begin(), inputs.end());
  for (Operation &op : block)
    if (!op.hasTrait<trait::NoGradient>() &&
        llvm::any_of(op.getOperands(), [&](Value operand) { return active.contains(operand); }))
      for (Value result : op.getResults())
        if (isFloat(result))
          active.insert(result);
  return active;
}

/// `hlx.attention_grad` gives no gradient for a bias, such as T5's learned one.
void decomposeAttentionWithActiveBias(mlir::Block &block, ValueRange inputs) {
  DenseSet<Value> active = findActive(block, inputs);
  auto hasActiveBias = [&](AttentionOp op) { return active.contains(op.getBias()); };
  for (AttentionOp op : llvm::filter_to_vector(block.getOps<AttentionOp>(), hasActiveBias))
    decomposeOp(op);
}

} // namespace

FailureOr<SmallVector<Value>> differentiate(Builder &builder, Value loss, Value seed, ValueRange inputs) {
  attachGradientRules(*loss.getContext());
  mlir::Block &block = *loss.getParentBlock();
  decomposeAttentionWithActiveBias(block, inputs);
  DenseSet<Value> active = findActive(block, inputs);

  Builder b = builder;
  Adjoints adjoints(b, active);
  adjoints.add(loss, [&] { return seed; });
  DenseMap<Value, Value> gradients;
  for (Value input : inputs)
    gradients[input] = {};

  for (Operation *op = loss.getDefiningOp(); op; op = op->getPrevNode()) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return adjoints.has(result); }))
      continue;
    b.location = op->getLoc();
    if (auto input = gradients.find(op->getResult(0)); input != gradients.end()) {
      input->second = adjoints.take(input->first);
      continue;
    }
    auto rule = dyn_cast<GradientOpInterface>(op);
    if (failed(rule ? rule.backpropagate(b, adjoints) : refuseGradient(op)))
      return failure();
  }
  return llvm::map_to_vector(inputs, [&](Value input) { return gradients.lookup(input); });
}

} // namespace hlx
