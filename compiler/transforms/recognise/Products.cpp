// Activations, norms and softmax are all a product of two special factors, in whatever order it was written:
//
//   x * (1 + erf(x / sqrt 2))                    => 2 gelu(x), and likewise with tanh
//   x * sigmoid(x)                               => silu(x)
//   c / sqrt(mean(c * c) + epsilon)              => the layer norm of x if c = x - mean(x), else the RMS norm of c
//   e / sum(e), where e = exp(x)                 => softmax(x)
#include "compiler/transforms/recognise/Match.h"
#include "compiler/transforms/recognise/Patterns.h"

#include <numbers>

namespace hlx::patterns {
namespace {

/// Allows for a constant that was typed with few digits, or stored in f16.
constexpr double kTypedTolerance = 2e-4;
constexpr double kRoundingTolerance = 1e-6;

bool isNear(double value, double wanted, double tolerance) {
  return std::abs(value - wanted) <= tolerance * std::abs(wanted);
}

bool isProduct(Operation *op) {
  auto binary = dyn_cast<BinaryOp>(op);
  return binary && isFloat(binary) && (binary.getKind() == BinaryKind::Mul || binary.getKind() == BinaryKind::Div);
}

/// A tree of multiplications and divisions whose inner results nothing else uses.
struct Product {
  double coefficient = 1;
  SmallVector<Value> factors, divisors;

  explicit Product(Value root) { collect(root, false, 0); }

  Value build(Builder &b) const {
    Value result = factors.front();
    for (Value factor : llvm::drop_begin(factors))
      result = b.mul(result, factor);
    for (Value divisor : divisors)
      result = b.div(result, divisor);
    return isNear(coefficient, 1, kRoundingTolerance) ? result : b.mul(result, coefficient);
  }

  /// Puts `combined` in the place of the factor `value`, and drops `partner`.
  void combine(Value value, Value partner, bool partnerDivides, Value combined) {
    SmallVector<Value> &list = partnerDivides ? divisors : factors;
    list.erase(llvm::find(list, partner));
    *llvm::find(factors, value) = combined;
  }

  Value findFactor(Value wanted) const {
    auto found = llvm::find_if(factors, [&](Value factor) { return beforeReshapes(factor) == beforeReshapes(wanted); });
    return found == factors.end() ? Value() : *found;
  }

private:
  void collect(Value value, bool divides, int depth) {
    constexpr int kMaxDepth = 8;
    auto op = value.getDefiningOp<BinaryOp>();
    if (std::optional<double> constant = splatValue(value); constant && std::isnormal(*constant)) {
      coefficient *= divides ? 1 / *constant : *constant;
    } else if (op && isProduct(op) && depth < kMaxDepth && (depth == 0 || value.hasOneUse())) {
      collect(op.getLhs(), divides, depth + 1);
      collect(op.getRhs(), divides != (op.getKind() == BinaryKind::Div), depth + 1);
    } else {
      (divides ? divisors : factors).push_back(value);
    }
  }
};

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> asCubic(Value value, Value x, int depth = 0) {
  constexpr int kMaxDepth = 6;
  if (value == x)
    return Cubic{0, 1};
  if (std::optional<double> constant = splatValue(value))
    return Cubic{*constant};
  auto op = value.getDefiningOp<BinaryOp>();
  std::optional<Cubic> lhs = op && depth < kMaxDepth ? asCubic(op.getLhs(), x, depth + 1) : std::nullopt;
  std::optional<double> factor = constantFactorOf(value);
  std::optional<Cubic> rhs = !lhs ? std::nullopt : factor ? Cubic{*factor} : asCubic(op.getRhs(), x, depth + 1);
  if (!rhs || (!factor && op.getKind() != BinaryKind::Add && op.getKind() != BinaryKind::Mul))
    return std::nullopt;
  Cubic result{};
  for (size_t i = 0; i < result.size(); ++i) {
    if (op.getKind() == BinaryKind::Add) {
      result[i] = (*lhs)[i] + (*rhs)[i];
      continue;
    }
    for (size_t j = 0; j < result.size(); ++j) {
      double term = (*lhs)[i] * (*rhs)[j];
      if (term != 0 && i + j >= result.size())
        return std::nullopt;
      result[(i + j) % result.size()] += term;
    }
  }
  return result;
}

bool isCubic(Value value, Value x, const Cubic &wanted) {
  std::optional<Cubic> found = asCubic(value, x);
  return found && llvm::equal(*found, wanted, [](double a, double b) { return isNear(a, b, kTypedTolerance); });
}

/// `x * (offset + function(argument(x)))` is `multiple * activation(x)`.
struct Gate {
  UnaryKind function, activation;
  double offset, multiple;
  Cubic argument;
};

constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Gate kGates[] = {
    {UnaryKind::Erf, UnaryKind::Gelu, 1, 2, {0, 1 / std::numbers::sqrt2}},
    {UnaryKind::Tanh, UnaryKind::GeluTanh, 1, 2, {0, kTanhSlope, 0, 0.044715 * kTanhSlope}},
    {UnaryKind::Sigmoid, UnaryKind::Silu, 0, 1, {0, 1}},
};

bool combineActivation(Builder &b, Product &product, Value gate) {
  Value inner = gate;
  for (BinaryOp op; (op = inner.getDefiningOp<BinaryOp>()) && splatValue(op.getRhs());)
    inner = op.getLhs();
  std::optional<Cubic> outer = inner.getDefiningOp<UnaryOp>() ? asCubic(gate, inner) : std::nullopt;
  for (const Gate &known : kGates) {
    Value argument = argumentOf(inner, known.function);
    if (!argument || !outer || (*outer)[0] != known.offset * (*outer)[1])
      continue;
    for (Value x : product.factors)
      if (isCubic(argument, x, known.argument)) {
        product.coefficient *= known.multiple * (*outer)[1];
        product.combine(x, gate, false, b.unary(known.activation, x));
        return true;
      }
  }
  return false;
}

/// A tensor seen as `[outer, length, inner]`, whose middle axis is reduced.
struct Rows {
  int64_t length = 1, inner = 1;
  bool operator==(const Rows &) const = default;
};

/// One number for each row, repeated along the row.
struct Spread {
  Value statistic;
  Rows rows;
};

std::optional<Spread> asSpread(Value value) {
  auto broadcast = beforeReshapes(value).getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return std::nullopt;
  Rows rows;
  for (auto [from, to] : llvm::zip(shapeOf(broadcast.getInput()), shapeOf(broadcast))) {
    if (from != to && rows.inner != 1)
      return std::nullopt;
    if (from != to)
      rows.length *= to;
    else if (rows.length != 1)
      rows.inner *= to;
  }
  return Spread{beforeReshapes(broadcast.getInput()), rows};
}

/// `multiple * sum(operand)` over each row.
struct RowSum {
  Value operand;
  double multiple = 0;
};

RowSum asRowSum(Value value, Rows rows) {
  double multiple = 1;
  for (value = beforeReshapes(value); std::optional<double> factor = constantFactorOf(value);) {
    multiple *= *factor;
    value = beforeReshapes(withoutConstantFactor(value));
  }
  auto sum = value.getDefiningOp<ReduceOp>();
  if (!sum || sum.getKind() != ReduceKind::Sum)
    return {};
  ArrayRef<int64_t> shape = shapeOf(sum.getInput()).drop_front(sum.getAxis());
  return Rows{shape[0], product(shape.drop_front())} == rows ? RowSum{beforeReshapes(sum.getInput()), multiple}
                                                             : RowSum();
}

/// The `x` of `mean(x)`, or null.
Value averagedIn(Value value, Rows rows) {
  RowSum sum = asRowSum(value, rows);
  return isNear(sum.multiple * double(rows.length), 1, kRoundingTolerance) ? sum.operand : Value();
}

/// The `x` of `x * x`, or null.
Value squaredIn(Value value) {
  BinaryOp square = value ? binaryOf(beforeReshapes(value), BinaryKind::Mul) : BinaryOp();
  return square && square.getLhs() == square.getRhs() ? beforeReshapes(square.getLhs()) : Value();
}

/// The `x` of `x - mean(x)`, or null.
Value centredIn(Value value, Rows rows) {
  BinaryOp difference = binaryOf(beforeReshapes(value), BinaryKind::Sub);
  std::optional<Spread> mean = difference ? asSpread(difference.getRhs()) : std::nullopt;
  if (!mean || mean->rows != rows)
    return {};
  Value x = beforeReshapes(difference.getLhs());
  return averagedIn(mean->statistic, rows) == x ? x : Value();
}

/// A value as `base ^ exponent`, through roots and reciprocals.
std::pair<Value, double> asPower(Value value, double exponent) {
  value = beforeReshapes(value);
  if (Value radicand = argumentOf(value, UnaryKind::Sqrt))
    return asPower(radicand, exponent / 2);
  if (Value radicand = argumentOf(value, UnaryKind::Rsqrt))
    return asPower(radicand, -exponent / 2);
  if (BinaryOp quotient = binaryOf(value, BinaryKind::Div); quotient && splatValue(quotient.getLhs()) == 1.0)
    return asPower(quotient.getRhs(), -exponent);
  return {value, exponent};
}

/// Applies a function of the last axis to each row.
Value onRows(Builder &b, Value input, ArrayRef<int64_t> shape, Rows rows, llvm::function_ref<Value(Value)> function) {
  if (rows == Rows{shape.back(), 1})
    return function(b.reshape(input, shape));
  if (rows.inner == 1)
    return b.reshape(function(b.reshape(input, {-1, rows.length})), shape);
  Value last = b.swapAxes(b.reshape(input, {-1, rows.length, rows.inner}), 1, 2);
  return b.reshape(b.swapAxes(function(last), 1, 2), shape);
}

/// The factor whose mean square, times `multiple`, is `variance`; or null.
Value findNormalized(const Product &product, Value variance, Rows rows, double &multiple) {
  if (RowSum sum = asRowSum(variance, rows); Value squared = squaredIn(sum.operand)) {
    multiple = sum.multiple * double(rows.length);
    return multiple > 0 ? product.findFactor(squared) : Value();
  }
  // mean(x^2) - mean(x)^2
  BinaryOp difference = binaryOf(beforeReshapes(variance), BinaryKind::Sub);
  Value x = difference ? squaredIn(averagedIn(difference.getLhs(), rows)) : Value();
  Value mean = x ? squaredIn(difference.getRhs()) : Value();
  if (mean && averagedIn(mean, rows) == x)
    for (Value factor : product.factors)
      if (centredIn(factor, rows) == x)
        return factor;
  return {};
}

bool combineWithStatistic(Builder &b, Product &product, Value partner, bool divides) {
  std::optional<Spread> spread = asSpread(partner);
  if (!spread)
    return false;
  Rows rows = spread->rows;
  auto [base, exponent] = asPower(spread->statistic, divides ? -1 : 1);
  if (exponent == -1) {
    RowSum sum = asRowSum(base, rows);
    Value scores = sum.multiple == 1 ? argumentOf(sum.operand, UnaryKind::Exp) : Value();
    Value factor = scores ? product.findFactor(sum.operand) : Value();
    if (factor)
      product.combine(factor, partner, divides,
                      onRows(b, scores, shapeOf(factor), rows, [&](Value x) { return b.softmax(x); }));
    return bool(factor);
  }

  double epsilon = 0, multiple = 1;
  if (BinaryOp sum = binaryOf(base, BinaryKind::Add); sum && splatValue(sum.getRhs()) > 0.0) {
    epsilon = *splatValue(sum.getRhs());
    base = sum.getLhs();
  }
  Value factor = exponent == -0.5 ? findNormalized(product, base, rows, multiple) : Value();
  if (!factor)
    return false;
  // An unbiased variance or a plain sum of squares is a multiple of the mean square.
  multiple = isNear(multiple, 1, kRoundingTolerance) ? 1 : multiple;
  product.coefficient /= std::sqrt(multiple);
  Value uncentred = centredIn(factor, rows);
  auto normalize = [&](Value x) -> Value {
    return b.norm(uncentred ? NormKind::Layer : NormKind::Rms, x, epsilon / multiple).getResult();
  };
  product.combine(factor, partner, divides,
                  onRows(b, uncentred ? uncentred : factor, shapeOf(factor), rows, normalize));
  return true;
}

bool combineOnce(Builder &b, Product &product) {
  for (Value factor : product.factors)
    if (combineActivation(b, product, factor) || combineWithStatistic(b, product, factor, false))
      return true;
  return llvm::any_of(product.divisors, [&](Value divisor) { return combineWithStatistic(b, product, divisor, true); });
}

} // namespace

Value recogniseProduct(Builder &b, BinaryOp root) {
  if (!isProduct(root) || (root->hasOneUse() && isProduct(*root->user_begin())))
    return {};
  Product product(root);
  bool found = false;
  while (combineOnce(b, product))
    found = true;
  return found ? product.build(b) : Value();
}

/// softmax(x - one number for each row) => softmax(x)
Value dropSoftmaxShift(Builder &b, SoftmaxOp softmax) {
  auto swap = softmax.getInput().getDefiningOp<TransposeOp>();
  Value input = swap ? swap.getInput() : softmax.getInput();
  int64_t axis = swap ? swap.getPermutation().back() : rankOf(input) - 1;
  BinaryOp shift = binaryOf(beforeReshapes(input), BinaryKind::Sub);
  std::optional<Spread> spread = shift ? asSpread(shift.getRhs()) : std::nullopt;
  if (!spread || spread->rows != Rows{shapeOf(input)[axis], product(shapeOf(input).drop_front(axis + 1))})
    return {};
  input = b.reshape(shift.getLhs(), shapeOf(input));
  return b.softmax(swap ? b.transpose(input, swap.getPermutation()) : input);
}

} // namespace hlx::patterns
