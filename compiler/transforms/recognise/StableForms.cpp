// Exporters spell out functions that PyTorch computes in one piece, and the pieces overflow or cancel in f32:
//
//   log(sigmoid(x))        => -softplus(-x)            log(1 - sigmoid(x))   => -softplus(x)
//   log(softmax(x))        => x - logsumexp(x)         log(sum(exp(x)))      => logsumexp(x)
//   log(exp(x) + y)        => log(y) + softplus(x - log(y)), for a y that is an exponential or a positive constant
//   log(1 + x)             => log1p(x)                 exp(x) - 1            => expm1(x)
#include "compiler/ir/LogSoftmax.h"
#include "compiler/ir/interpreter/Interpreter.h"
#include "compiler/transforms/recognise/Match.h"
#include "compiler/transforms/recognise/Patterns.h"

namespace hlx::patterns {
namespace {

Value negated(Builder &b, Value x) { return b.unary(UnaryKind::Neg, x); }

/// The `x` of `1 + x` or `1 - (-x)`, or null.
Value addedToOne(Builder &b, Value value) {
  if (BinaryOp sum = binaryOf(value, BinaryKind::Add); sum && splatValue(sum.getRhs()) == 1.0)
    return sum.getLhs();
  BinaryOp difference = binaryOf(value, BinaryKind::Sub);
  return difference && splatValue(difference.getLhs()) == 1.0 ? negated(b, difference.getRhs()) : Value();
}

/// The logarithm of an exponential, or of the constant that an exporter made of one. Else null.
Value exponentOf(Builder &b, Value value) {
  if (Value exponent = argumentOf(value, UnaryKind::Exp))
    return exponent;
  ConstantEvaluator constants;
  const Elements *known =
      beforeViews(value).getDefiningOp<ConstantOp>() ? constants.evaluate(beforeViews(value)) : nullptr;
  bool isPositive = known && llvm::all_of(*known, [](double element) { return element > 0; });
  return isPositive ? b.unary(UnaryKind::Log, value) : Value();
}

Value logOfSum(Builder &b, BinaryOp sum) {
  if (!argumentOf(sum.getLhs(), UnaryKind::Exp) && !argumentOf(sum.getRhs(), UnaryKind::Exp))
    return {};
  Value x = exponentOf(b, sum.getLhs()), y = exponentOf(b, sum.getRhs());
  if (!x || !y)
    return {};
  Value isLarger = b.compare(Predicate::Gt, x, y), larger = b.select(isLarger, x, y);
  // Equal infinities have no difference.
  Value isInfinite = b.compare(Predicate::Eq, b.unary(UnaryKind::Abs, larger), HUGE_VAL);
  return b.add(larger,
               b.unary(UnaryKind::Softplus, b.select(isInfinite, 0.0, b.sub(b.select(isLarger, y, x), larger))));
}

/// Null if there is no better form than `log(value)`.
Value stableLogOf(Builder &b, Value value) {
  if (auto view = value.getDefiningOp<ViewOpInterface>()) {
    Value inner = stableLogOf(b, view.getInput());
    if (!inner)
      return {};
    auto copy = cast<ViewOpInterface>(b.clone(*view));
    copy.getInputMutable().set(inner);
    return copy->getResult(0);
  }
  if (Value x = argumentOf(value, UnaryKind::Sigmoid))
    return negated(b, b.unary(UnaryKind::Softplus, negated(b, x)));
  if (auto softmax = value.getDefiningOp<SoftmaxOp>())
    return logSoftmax(b, softmax.getInput(), -1);
  if (auto sum = value.getDefiningOp<ReduceOp>(); sum && sum.getKind() == ReduceKind::Sum)
    if (Value x = argumentOf(beforeReshapes(sum.getInput()), UnaryKind::Exp))
      return b.reduce(ReduceKind::LogSumExp, b.reshape(x, shapeOf(sum.getInput())), {sum.getAxis()});
  if (BinaryOp sum = binaryOf(value, BinaryKind::Add))
    if (Value stable = logOfSum(b, sum))
      return stable;
  Value rest = addedToOne(b, value);
  Value subtracted = rest ? argumentOf(rest, UnaryKind::Neg) : Value();
  if (Value x = subtracted ? argumentOf(subtracted, UnaryKind::Sigmoid) : Value())
    return negated(b, b.unary(UnaryKind::Softplus, x));
  return rest ? b.unary(UnaryKind::Log1p, rest) : Value();
}

} // namespace

Value stabiliseLog(Builder &b, UnaryOp op) {
  return op.getKind() == UnaryKind::Log ? stableLogOf(b, op.getInput()) : Value();
}

Value recogniseExpm1(Builder &b, BinaryOp op) {
  double addend = op.getKind() == BinaryKind::Sub ? 1 : -1;
  Value x = argumentOf(op.getLhs(), UnaryKind::Exp);
  bool matches =
      x && (op.getKind() == BinaryKind::Sub || op.getKind() == BinaryKind::Add) && splatValue(op.getRhs()) == addend;
  return matches ? b.unary(UnaryKind::Expm1, x) : Value();
}

} // namespace hlx::patterns
