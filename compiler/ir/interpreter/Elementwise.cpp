#include "compiler/ir/interpreter/Semantics.h"

#include <algorithm>
#include <cmath>

namespace hlx::semantics {
namespace {

double wrap(int64_t value) { return int32_t(uint32_t(value)); }
/// Booleans count as integers.
double apply(const ElementwiseFunction &function, double x, double y, bool integers) {
  return integers ? wrap(function.ofIntegers(int64_t(x), int64_t(y))) : function.ofFloats(x, y);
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
  return apply(BinaryOp::functionOf(kind), lhs, rhs, integers);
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
  auto eachOf = [&](const ElementwiseFunction &function) {
    return each([&](size_t i) { return apply(function, x[i], last[i], integers); });
  };
  if (auto unary = dyn_cast<UnaryOp>(op))
    return eachOf(unary.getFunction());
  if (auto binary = dyn_cast<BinaryOp>(op))
    return eachOf(binary.getFunction());
  if (isa<StopGradientOp>(op))
    return x;
  if (auto compare = dyn_cast<CompareOp>(op))
    return each([&, predicate = compare.getPredicate()](size_t i) { return holds(predicate, x[i], last[i]); });
  if (isa<SelectOp>(op))
    return each([&](size_t i) { return x[i] != 0 ? (*operands[1])[i] : last[i]; });
  if (isBool(result))
    return each([&](size_t i) { return x[i] != 0; });
  return each([&](size_t i) { return integers ? toInteger(x[i]) : x[i]; });
}

} // namespace hlx::semantics
