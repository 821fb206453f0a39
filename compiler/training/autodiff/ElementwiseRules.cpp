// The gradient rules of elementwise ops. A function of Functions.td needs a case here unless it is piecewise constant.
//
// A root has no slope at zero. Exporters write norms and deviations as roots, and PyTorch gives those a gradient of
// zero there, so one padded row does not turn a weight into NaN.
#include "compiler/training/autodiff/Rules.h"

#include <numbers>

namespace hlx {
namespace {

class ElementwiseRules : public GradientRules {
public:
  using GradientRules::GradientRules;

  LogicalResult apply(UnaryOp op) {
    if (op.getFunction().has(FunctionProperty::IsPiecewiseConstant))
      return success();
    return addOrRefuse(op, op.getInput(), [&] { return unaryGradient(op.getKind(), op.getInput(), op); });
  }

  LogicalResult apply(BinaryOp op) {
    return success(succeeded(addOrRefuse(op, op.getLhs(), [&] { return lhsGradient(op); })) &&
                   succeeded(addOrRefuse(op, op.getRhs(), [&] { return rhsGradient(op); })));
  }

  void apply(SelectOp op) {
    adjoints.add(op.getOnTrue(), [&] { return b.select(op.getCondition(), g, 0.0); });
    adjoints.add(op.getOnFalse(), [&] { return b.select(op.getCondition(), 0.0, g); });
  }

  void apply(CastOp op) {
    adjoints.add(op.getInput(), [&] { return b.convert(g, elementOf(op.getInput())); });
  }

private:
  Value negated(Value x) { return b.unary(UnaryKind::Neg, x); }
  /// As a product, which does not cancel near one.
  Value oneMinusSquare(Value x) { return b.mul(b.sub(1.0, x), b.add(x, 1.0)); }
  /// A logarithm of zero that is clamped or masked afterwards, as in binary cross-entropy, must not give 0 / 0.
  Value gradientOver(Value divisor) { return b.select(isZero(g), 0.0, b.div(g, divisor)); }

  /// Whether `x ^ exponent` is constant, or is a root of zero.
  Value hasNoSlope(Value x, Value exponent) {
    Value isRoot = b.both(b.compare(Predicate::Gt, exponent, 0.0), b.compare(Predicate::Lt, exponent, 1.0));
    return b.either(isZero(exponent), b.both(isRoot, isZero(x)));
  }

  LogicalResult addOrRefuse(Operation *op, Value operand, llvm::function_ref<Value()> rule) {
    if (!adjoints.needs(operand))
      return success();
    Value contribution = rule();
    if (!contribution)
      return refuseGradient(op);
    adjoints.add(operand, [&] { return contribution; });
    return success();
  }

  /// `y` is the function of `x`. Null for a function without a rule.
  Value unaryGradient(UnaryKind kind, Value x, Value y) {
    using enum UnaryKind;
    switch (kind) {
    case Neg:
      return negated(g);
    case RoundF16:
    case RoundBf16:
      return g;
    case Abs:
      return b.mul(g, b.unary(Sign, x));
    case Exp:
      return b.mul(g, y);
    case Expm1:
      return b.mul(g, b.add(y, 1.0));
    case Log:
      return gradientOver(x);
    case Log1p:
      return gradientOver(b.add(x, 1.0));
    case Sqrt:
      return b.select(isZero(y), 0.0, b.div(b.mul(g, 0.5), y));
    case Rsqrt:
      return b.mul(b.mul(g, -0.5), b.mul(b.mul(y, y), y));
    case Sin:
      return b.mul(g, b.unary(Cos, x));
    case Cos:
      return b.mul(negated(g), b.unary(Sin, x));
    case Tan:
      return b.mul(g, b.add(b.mul(y, y), 1.0));
    case Asin:
      return b.mul(g, b.unary(Rsqrt, oneMinusSquare(x)));
    case Acos:
      return b.mul(negated(g), b.unary(Rsqrt, oneMinusSquare(x)));
    case Atan:
      return b.div(g, b.add(b.mul(x, x), 1.0));
    case Tanh:
      return b.mul(g, b.sub(1.0, b.mul(y, y)));
    case Sinh:
      return b.mul(g, b.unary(Cosh, x));
    case Cosh:
      return b.mul(g, b.unary(Sinh, x));
    case Asinh:
      return b.mul(g, b.unary(Rsqrt, b.add(b.mul(x, x), 1.0)));
    case Acosh:
      return b.mul(g, b.unary(Rsqrt, b.mul(b.sub(x, 1.0), b.add(x, 1.0))));
    case Atanh:
      return b.div(g, oneMinusSquare(x));
    case Softplus:
      return b.mul(g, b.unary(Sigmoid, x));
    case Erf:
      return b.mul(b.mul(g, 2 * std::numbers::inv_sqrtpi), b.unary(Exp, negated(b.mul(x, x))));
    case Sigmoid:
      return b.mul(g, b.mul(y, b.sub(1.0, y)));
    case Gelu:
      return b.mul(g, b.unary(GeluSlope, x));
    case GeluTanh:
      return b.mul(g, b.unary(GeluTanhSlope, x));
    case Silu:
      return b.mul(g, b.unary(SiluSlope, x));
    default:
      return {};
    }
  }

  Value lhsGradient(BinaryOp op) {
    Value x = op.getLhs(), other = op.getRhs();
    switch (op.getKind()) {
    case BinaryKind::Add:
    case BinaryKind::Sub:
    case BinaryKind::Rem:
      return g;
    case BinaryKind::Mul:
      return b.mul(g, other);
    case BinaryKind::Div:
      return b.div(g, other);
    case BinaryKind::Pow:
      return b.select(hasNoSlope(x, other), 0.0,
                      b.mul(b.mul(g, other), b.binary(BinaryKind::Pow, x, b.sub(other, 1.0))));
    case BinaryKind::Min:
    case BinaryKind::Max:
      return extremumGradient(op, x, other);
    default:
      return {};
    }
  }

  Value rhsGradient(BinaryOp op) {
    Value other = op.getLhs(), x = op.getRhs(), y = op;
    switch (op.getKind()) {
    case BinaryKind::Add:
      return g;
    case BinaryKind::Sub:
      return negated(g);
    case BinaryKind::Mul:
      return b.mul(g, other);
    case BinaryKind::Div:
      return negated(b.mul(b.div(g, x), y));
    case BinaryKind::Rem:
      return b.mul(g, b.unary(UnaryKind::Round, b.div(b.sub(y, other), x)));
    case BinaryKind::Pow:
      return b.select(isZero(other), 0.0, b.mul(b.mul(g, y), b.unary(UnaryKind::Log, other)));
    case BinaryKind::Min:
    case BinaryKind::Max:
      return extremumGradient(op, x, other);
    default:
      return {};
    }
  }

  /// A tie is shared between two operands that both train. Against a fixed bound it gives nothing, as ReLU at zero.
  Value extremumGradient(BinaryOp op, Value x, Value other) {
    Predicate beats = op.getKind() == BinaryKind::Max ? Predicate::Gt : Predicate::Lt;
    if (!adjoints.needs(other))
      return b.select(b.compare(beats, op, other), g, 0.0);
    return b.select(b.compare(beats, x, other), g, b.select(equal(x, other), b.mul(g, 0.5), 0.0));
  }
};

} // namespace

void attachElementwiseRules(MLIRContext &context) {
  attachRules<ElementwiseRules, UnaryOp, BinaryOp, SelectOp, CastOp>(context);
}

} // namespace hlx
