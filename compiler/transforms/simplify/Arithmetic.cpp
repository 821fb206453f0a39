// Rules for elementwise ops, reductions and products. None changes a result by more than a rounding or a zero's sign.
#include "compiler/transforms/simplify/Rules.h"

#include <cmath>

namespace hlx::rules {
namespace {

Value simplifyPower(Builder &b, Value x, double exponent) {
  if (exponent == 0)
    return b.splatLike(x, 1);
  if (exponent == 0.5 || exponent == -0.5)
    return b.unary(exponent > 0 ? UnaryKind::Sqrt : UnaryKind::Rsqrt, x);
  if (std::abs(exponent) > 4 || exponent != std::round(exponent))
    return {};
  Value power = x;
  for (int factors = 1; factors < int(std::abs(exponent)); ++factors)
    power = b.mul(power, x);
  return exponent > 0 ? power : b.div(1.0, power);
}

/// A float's reciprocal is exact if it is a power of two, away from the ends of the range.
bool hasExactReciprocal(double value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) < 14;
}

Value simplifyBinary(Builder &b, BinaryOp op) {
  using enum BinaryKind;
  BinaryKind kind = op.getKind();
  Value lhs = op.getLhs(), rhs = op.getRhs();
  if (splatValue(lhs) && op.getFunction().has(FunctionProperty::IsCommutative))
    return b.binary(kind, rhs, lhs);
  if (lhs == rhs && op.getFunction().has(FunctionProperty::IsIdempotent))
    return lhs;
  std::optional<double> constant = splatValue(rhs);
  if (!constant)
    return {};
  if (*constant == 0 && llvm::is_contained({Add, Sub, Or, Xor}, kind))
    return lhs;
  if (*constant == 1 && (kind == Mul || kind == Div || (kind == And && isBool(lhs))))
    return lhs;
  if (!isFloat(lhs))
    return (*constant == 0 && (kind == Mul || kind == And)) || (kind == Or && isBool(lhs)) ? rhs : Value();
  if (kind == Div && hasExactReciprocal(*constant))
    return b.mul(lhs, 1 / *constant);
  return kind == Pow ? simplifyPower(b, lhs, *constant) : Value();
}

Value simplifySelect(Builder &b, SelectOp op) {
  if (std::optional<double> condition = splatValue(op.getCondition()))
    return *condition != 0 ? op.getOnTrue() : op.getOnFalse();
  if (op.getOnTrue() == op.getOnFalse())
    return op.getOnTrue();
  if (Value opposite = argumentOf(op.getCondition(), UnaryKind::Not))
    return b.select(opposite, op.getOnFalse(), op.getOnTrue());
  return {};
}

Value simplifyCast(Builder &b, CastOp op) {
  if (op.getInput().getType() == op.getType())
    return op.getInput();
  // Every type holds a boolean exactly.
  auto earlier = op.getInput().getDefiningOp<CastOp>();
  return earlier && isBool(earlier.getInput()) ? b.convert(earlier.getInput(), elementOf(op)) : Value();
}

/// f(broadcast(x), broadcast(y)) => broadcast(f(x, y)), if that computes fewer elements.
Value computeBeforeBroadcast(Builder &b, Operation *op) {
  Value result = op->getResult(0);
  Dims shape(rankOf(result), 1);
  for (Value operand : op->getOperands()) {
    if (auto broadcast = operand.getDefiningOp<BroadcastOp>())
      shape = *broadcastShapes(shape, shapeOf(broadcast.getInput()));
    else if (!splatValue(operand))
      return {};
  }
  if (product(shape) == sizeOf(result))
    return {};
  auto narrowed = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    auto broadcast = operand.getDefiningOp<BroadcastOp>();
    return broadcast ? b.broadcast(broadcast.getInput(), shape)
                     : b.splat(elementOf(operand), shape, *splatValue(operand));
  });
  return b.broadcast(rebuild(b, op, narrowed, shape), shapeOf(result));
}

Value simplifyElementwise(Builder &b, Operation *op) {
  if (auto binary = dyn_cast<BinaryOp>(op))
    return simplifyBinary(b, binary);
  if (auto select = dyn_cast<SelectOp>(op))
    return simplifySelect(b, select);
  if (auto conversion = dyn_cast<CastOp>(op))
    return simplifyCast(b, conversion);
  auto unary = dyn_cast<UnaryOp>(op);
  if (unary && (unary.getKind() == UnaryKind::Neg || (unary.getKind() == UnaryKind::Not && isBool(unary))))
    return argumentOf(unary.getInput(), unary.getKind());
  return {};
}

/// An outer product needs no sum, and must not be rounded to 16 bits: rotary angles are one.
Value simplifyMatmul(Builder &b, MatmulOp op) {
  bool isOuterProduct = shapeOf(op.getLhs()).back() == 1;
  bool hasOneType = elementOf(op.getLhs()) == elementOf(op) && elementOf(op.getRhs()) == elementOf(op);
  return isOuterProduct && hasOneType ? b.mul(op.getLhs(), op.getRhs()) : Value();
}

} // namespace

Value rebuild(Builder &b, Operation *op, ValueRange operands, ArrayRef<int64_t> shape) {
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(RankedTensorType::get(shape, elementOf(op->getResult(0))));
  return copy->getResult(0);
}

Value simplifyArithmetic(Builder &b, Operation *op) {
  if (isElementwise(op)) {
    Value simpler = simplifyElementwise(b, op);
    return simpler ? simpler : computeBeforeBroadcast(b, op);
  }
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return simplifyMatmul(b, matmul);
  if (auto reduce = dyn_cast<ReduceOp>(op); reduce && shapeOf(reduce.getInput())[reduce.getAxis()] == 1)
    return b.reshape(reduce.getInput(), shapeOf(reduce));
  return {};
}

} // namespace hlx::rules
