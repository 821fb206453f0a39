#include "compiler/ir/interpreter/Semantics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hlx::semantics {
namespace {

constexpr double kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

double wrap(int64_t value) { return int32_t(uint32_t(value)); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normalCdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double geluTanhGate(double x) { return sigmoid(2 * kRootTwoOverPi * (x + kGeluCubic * x * x * x)); }

double applyUnary(UnaryKind kind, double x) {
  switch (kind) {
  case UnaryKind::Neg:
    return -x;
  case UnaryKind::Abs:
    return std::abs(x);
  case UnaryKind::Sign:
    return x > 0 ? 1 : x < 0 ? -1 : x;
  case UnaryKind::Not:
    return x == 0;
  case UnaryKind::Floor:
    return std::floor(x);
  case UnaryKind::Ceil:
    return std::ceil(x);
  case UnaryKind::Round:
    return std::nearbyint(x);
  case UnaryKind::Exp:
    return std::exp(x);
  case UnaryKind::Expm1:
    return std::expm1(x);
  case UnaryKind::Log:
    return std::log(x);
  case UnaryKind::Log1p:
    return std::log1p(x);
  case UnaryKind::Sqrt:
    return std::sqrt(x);
  case UnaryKind::Rsqrt:
    return 1 / std::sqrt(x);
  case UnaryKind::Sin:
    return std::sin(x);
  case UnaryKind::Cos:
    return std::cos(x);
  case UnaryKind::Atan:
    return std::atan(x);
  case UnaryKind::Tanh:
    return std::tanh(x);
  case UnaryKind::Erf:
    return std::erf(x);
  case UnaryKind::Sigmoid:
    return sigmoid(x);
  case UnaryKind::Gelu:
    return x * normalCdf(x);
  case UnaryKind::GeluTanh:
    return x * geluTanhGate(x);
  case UnaryKind::Silu:
    return x * sigmoid(x);
  case UnaryKind::GeluSlope:
    return normalCdf(x) + x * std::exp(-x * x / 2) * kRootTwoOverPi / 2;
  case UnaryKind::GeluTanhSlope: {
    double gate = geluTanhGate(x);
    return gate + x * gate * (1 - gate) * 2 * kRootTwoOverPi * (1 + 3 * kGeluCubic * x * x);
  }
  case UnaryKind::SiluSlope:
    return sigmoid(x) * (1 + x * (1 - sigmoid(x)));
  }
  llvm_unreachable("unknown unary kind");
}

bool holds(Predicate predicate, double lhs, double rhs) {
  switch (predicate) {
  case Predicate::Eq:
    return lhs == rhs;
  case Predicate::Ne:
    return lhs != rhs;
  case Predicate::Lt:
    return lhs < rhs;
  case Predicate::Le:
    return lhs <= rhs;
  case Predicate::Gt:
    return lhs > rhs;
  case Predicate::Ge:
    return lhs >= rhs;
  }
  llvm_unreachable("unknown predicate");
}

double toInteger(double x) { return std::isnan(x) ? 0 : int32_t(std::clamp<double>(x, INT32_MIN, INT32_MAX)); }

} // namespace

double applyBinary(BinaryKind kind, double lhs, double rhs, bool integers) {
  int64_t a = integers ? int64_t(lhs) : 0, b = integers ? int64_t(rhs) : 0;
  switch (kind) {
  case BinaryKind::Add:
    return integers ? wrap(a + b) : lhs + rhs;
  case BinaryKind::Sub:
    return integers ? wrap(a - b) : lhs - rhs;
  case BinaryKind::Mul:
    return integers ? wrap(a * b) : lhs * rhs;
  case BinaryKind::Div:
    return integers ? wrap(b == 0 ? 0 : a / b) : lhs / rhs;
  case BinaryKind::Rem:
    return integers ? wrap(b == 0 ? 0 : a % b) : std::fmod(lhs, rhs);
  case BinaryKind::Pow:
    return std::pow(lhs, rhs);
  case BinaryKind::Min:
    return std::isnan(lhs) || lhs < rhs ? lhs : rhs;
  case BinaryKind::Max:
    return std::isnan(lhs) || lhs > rhs ? lhs : rhs;
  case BinaryKind::And:
    return wrap(a & b);
  case BinaryKind::Or:
    return wrap(a | b);
  case BinaryKind::Xor:
    return wrap(a ^ b);
  }
  llvm_unreachable("unknown binary kind");
}

Elements evaluateElementwise(Operation *op, Operands operands) {
  Value result = op->getResult(0);
  bool integers = !isFloat(result);
  const Elements &x = *operands.front(), &last = *operands.back();
  auto each = [&](auto element) {
    Elements values(x.size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = element(i);
    return values;
  };
  if (auto unary = dyn_cast<UnaryOp>(op))
    return each([&, kind = unary.getKind()](size_t i) {
      return integers ? wrap(int64_t(applyUnary(kind, x[i]))) : applyUnary(kind, x[i]);
    });
  if (auto binary = dyn_cast<BinaryOp>(op))
    return each([&, kind = binary.getKind()](size_t i) { return applyBinary(kind, x[i], last[i], integers); });
  if (auto compare = dyn_cast<CompareOp>(op))
    return each([&, predicate = compare.getPredicate()](size_t i) { return holds(predicate, x[i], last[i]); });
  if (isa<SelectOp>(op))
    return each([&](size_t i) { return x[i] != 0 ? (*operands[1])[i] : last[i]; });
  if (isBool(result))
    return each([&](size_t i) { return x[i] != 0; });
  return each([&](size_t i) { return integers ? toInteger(x[i]) : x[i]; });
}

} // namespace hlx::semantics
