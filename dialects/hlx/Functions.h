// A row of Functions.td, as C++ sees it.
#pragma once

#include <cstdint>

namespace hlx {

enum class FunctionProperty : unsigned {
  /// It takes booleans, by its formula for the integers zero and one.
  TakesBooleans = 1 << 0,
  /// It stands between the products of a feed-forward layer, or is the derivative of one that does.
  IsActivation = 1 << 1,
  /// Its result fits a 16-bit float wherever its operand does.
  StaysInRange = 1 << 2,
  /// Its derivative is zero almost everywhere, so it needs no gradient rule.
  IsPiecewiseConstant = 1 << 3,
  IsCommutative = 1 << 4,
  /// `f(x, x)` is `x`.
  IsIdempotent = 1 << 5,
};

struct ElementwiseFunction {
  /// Null if it does not take that type. A unary function ignores `y`.
  double (*ofFloats)(double x, double y);
  int64_t (*ofIntegers)(int64_t x, int64_t y);
  unsigned properties;

  bool has(FunctionProperty property) const { return (properties & unsigned(property)) != 0; }
};

} // namespace hlx
