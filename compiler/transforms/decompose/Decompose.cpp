#include "compiler/transforms/decompose/Decompose.h"
#include "compiler/ir/DeltaRule.h"
#include "compiler/ir/Windows.h"

#include <cmath>

namespace hlx {
namespace {

using Values = SmallVector<Value, 3>;

Value widened(Builder &b, Value value) { return b.convert(value, b.getF32Type()); }

/// The pieces of a softmax. `shift` and `total` keep the last axis, and are zero and one in a fully masked row.
struct Exponentials {
  Exponentials(Builder &b, Value scores) {
    Value largest = b.reduce(ReduceKind::Max, scores, {-1}, true);
    Value masked = b.compare(Predicate::Eq, largest, -HUGE_VAL);
    shift = b.select(masked, 0.0, largest);
    terms = b.unary(UnaryKind::Exp, b.sub(scores, shift));
    total = b.select(masked, 1.0, b.sum(terms, {-1}, true));
  }

  Value shift, terms, total;
};

Values expand(Builder &b, SoftmaxOp op) {
  Exponentials row(b, widened(b, op.getInput()));
  return {b.mul(row.terms, b.div(1.0, row.total))};
}

Values expand(Builder &b, NormOp op) {
  Value centred = widened(b, op.getInput());
  if (op.getKind() == NormKind::Layer)
    centred = b.sub(centred, b.mean(centred, {-1}, true));
  Value scale = b.unary(UnaryKind::Rsqrt, b.add(b.mean(b.mul(centred, centred), {-1}), op.getEpsilon()));
  return {b.mul(centred, b.unsqueeze(scale, -1)), scale};
}

Values expand(Builder &b, CrossEntropyOp op) {
  Value logits = widened(b, op.getLogits()), labels = op.getLabels();
  Value logSum = b.reduce(ReduceKind::LogSumExp, logits, {1});
  Value column = b.iota(shapeOf(logits), 1);
  Value picked = b.sum(b.select(b.compare(Predicate::Eq, column, b.unsqueeze(labels, 1)), logits, 0.0), {1});
  return {b.select(isScored(b, op), b.sub(logSum, picked), 0.0), logSum};
}

Values expand(Builder &b, DeltaRuleOp op) {
  ArrayRef<int64_t> shape = shapeOf(op);
  if (sizeOf(op.getKey()) == 0 || sizeOf(op) == 0)
    return {b.splatLike(op, 0)};
  Value state = b.splat(b.getF32Type(), {shape[0], shape[1], shapeOf(op.getKey())[3], shape[3]}, 0);
  SmallVector<Value> results;
  for (int64_t token = 0; token < shape[2]; ++token) {
    auto at = [&](Value rows) { return widened(b, b.slice(rows, 2, token, 1)); };
    results.push_back(deltaRuleStep(
        b, {at(op.getQuery()), at(op.getKey()), at(op.getValue()), at(op.getLogDecay()), at(op.getRate())}, state));
  }
  return {b.concat(results, 2)};
}

/// Attention as batched products. The query heads that share a key head are stacked into one matrix, so keys and values
/// are never repeated: matrices are `[B, G, H / G * S, _]` on the query side and `[B, G, T, _]` on the key side.
class Attention {
public:
  Attention(Builder &b, AttentionOpInterface op)
      : b(b), options(AttentionOptions::of(op)), groups(shapeOf(op.getKey())[2]),
        scoreShape{shapeOf(op.getQuery())[0], shapeOf(op.getQuery())[2], shapeOf(op.getQuery())[1],
                   shapeOf(op.getKey())[1]},
        query(stacked(headsFirst(op.getQuery()))), key(headsFirst(op.getKey())), value(headsFirst(op.getValue())) {
    scores = b.mul(unstacked(b.matmul(query, b.swapAxes(key, 2, 3))), options.scale);
    if (options.softcap) {
      squashed = b.unary(UnaryKind::Tanh, b.div(scores, *options.softcap));
      scores = b.mul(squashed, *options.softcap);
    }
    if (options.bias)
      scores = b.add(scores, widened(b, options.bias));
    if (options.ahead || options.behind)
      scores = b.select(isVisible(), scores, -HUGE_VAL);
    if (options.firstKey) {
      Value firstKey = b.reshape(options.firstKey, {scoreShape[0], 1, scoreShape[2], 1});
      scores = b.select(b.compare(Predicate::Ge, b.iota({scoreShape[3]}, 0), firstKey), scores, -HUGE_VAL);
    }
  }

  Values forward() {
    Value output = unstacked(b.matmul(stacked(dropped(b.softmax(scores))), value));
    Exponentials row(b, scores);
    return {b.swapAxes(output, 1, 2), b.concat({row.shift, b.unary(UnaryKind::Log, row.total)}, 3)};
  }

  Values backward(Value output, Value logSum, Value outputGrad) {
    Value shifted = b.sub(scores, b.slice(logSum, 3, 0, 1));
    Value probabilities = b.unary(UnaryKind::Exp, b.sub(shifted, b.slice(logSum, 3, 1, 1)));
    Value grad = headsFirst(outputGrad);
    Value expected = b.sum(b.mul(grad, headsFirst(output)), {3}, true);
    Value probabilityGrad = dropped(unstacked(b.matmul(stacked(grad), b.swapAxes(value, 2, 3))));
    Value scoreGrad = b.mul(probabilities, b.sub(probabilityGrad, expected));
    if (squashed)
      scoreGrad = b.mul(scoreGrad, b.sub(1.0, b.mul(squashed, squashed)));
    scoreGrad = stacked(b.mul(scoreGrad, options.scale));
    Value weights = stacked(dropped(probabilities)), stackedGrad = stacked(grad);
    return {b.swapAxes(unstacked(b.matmul(scoreGrad, key)), 1, 2),
            b.swapAxes(b.matmul(b.swapAxes(scoreGrad, 2, 3), query), 1, 2),
            b.swapAxes(b.matmul(b.swapAxes(weights, 2, 3), stackedGrad), 1, 2)};
  }

private:
  Value headsFirst(Value tensor) { return b.swapAxes(widened(b, tensor), 1, 2); }

  Value stacked(Value rows) {
    return b.reshape(rows, {scoreShape[0], groups, scoreShape[1] / groups * scoreShape[2], shapeOf(rows)[3]});
  }

  Value unstacked(Value rows) {
    return b.reshape(rows, {scoreShape[0], scoreShape[1], scoreShape[2], shapeOf(rows)[3]});
  }

  Value isVisible() {
    ArrayRef<int64_t> plane = ArrayRef(scoreShape).take_back(2);
    Value row = b.iota(plane, 0);
    Value distance =
        b.sub(b.iota(plane, 1), options.position ? b.add(row, b.reshape(options.position, {-1, 1, 1, 1})) : row);
    Value notLate = options.ahead ? b.compare(Predicate::Le, distance, double(*options.ahead)) : Value();
    Value notEarly = options.behind ? b.compare(Predicate::Ge, distance, -double(*options.behind)) : Value();
    return notLate && notEarly ? b.both(notLate, notEarly) : notLate ? notLate : notEarly;
  }

  Value dropped(Value weights) {
    if (!options.dropoutRate)
      return weights;
    Value rate = widened(b, options.dropoutRate);
    Value kept = b.compare(Predicate::Ge, b.random(options.randomKey, scoreShape, options.stream), rate);
    return b.select(kept, b.mul(weights, b.div(1.0, b.sub(1.0, rate))), 0.0);
  }

  Builder &b;
  AttentionOptions options;
  int64_t groups;
  /// `[B, H, S, T]`
  Dims scoreShape;
  Value query, key, value, scores;
  /// The tanh of a soft cap.
  Value squashed;
};

Values expand(Builder &b, Operation *op) {
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return expand(b, softmax);
  if (auto norm = dyn_cast<NormOp>(op))
    return expand(b, norm);
  if (auto crossEntropy = dyn_cast<CrossEntropyOp>(op))
    return expand(b, crossEntropy);
  if (auto deltaRule = dyn_cast<DeltaRuleOp>(op))
    return expand(b, deltaRule);
  if (auto convolution = dyn_cast<ConvolutionOp>(op))
    return {multiplyWindows(b, convolution.getInput(), convolution.getFilters(), slidingsOf(convolution))};
  if (auto attention = dyn_cast<AttentionOp>(op))
    return Attention(b, attention).forward();
  auto grad = cast<AttentionGradOp>(op);
  return Attention(b, grad).backward(grad.getOutput(), grad.getLogSum(), grad.getOutputGrad());
}

} // namespace

Value isScored(Builder &b, CrossEntropyOp op) {
  Value notNegative = b.compare(Predicate::Ge, op.getLabels(), 0.0);
  return b.both(notNegative, b.compare(Predicate::Lt, op.getLabels(), double(shapeOf(op.getLogits())[1])));
}

void decomposeOp(Operation *op) {
  Builder b = Builder::before(op);
  Operation *previous = op->getPrevNode();
  for (auto [result, value] : llvm::zip(op->getResults(), expand(b, op)))
    result.replaceAllUsesWith(b.convert(value, elementOf(result)));

  // What only an unused result needed goes with the op.
  for (Operation *made = op; made != previous;) {
    Operation *earlier = made->getPrevNode();
    if (made->use_empty())
      made->erase();
    made = earlier;
  }
}

void decompose(ModuleOp module) {
  module.walk([](AttentionOp op) { decomposeOp(op); });
  module.walk([](Operation *op) {
    if (isComposite(op))
      decomposeOp(op);
  });
}

} // namespace hlx
