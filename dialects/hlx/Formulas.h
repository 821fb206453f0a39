// The names that the formulas of Functions.td may use besides those of <cmath>.
#pragma once

#include "llvm/ADT/APFloat.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hlx::formulas {

using std::abs;
using std::isnan;
using std::max;
using std::min;

inline constexpr double kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

inline double normalCdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
inline double normalDensity(double x) { return std::exp(-x * x / 2) * kRootTwoOverPi / 2; }

/// `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2`, which approximates normalCdf, and its derivative.
inline double tanhCdf(double x) { return sigmoid(2 * kRootTwoOverPi * (x + kGeluCubic * x * x * x)); }
inline double tanhDensity(double x) {
  return tanhCdf(x) * (1 - tanhCdf(x)) * 2 * kRootTwoOverPi * (1 + 3 * kGeluCubic * x * x);
}

/// To the nearest even, and to infinity beyond the format's range.
inline double roundedTo(const llvm::fltSemantics &format, double x) {
  llvm::APFloat value(x);
  bool isInexact = false;
  value.convert(format, llvm::APFloat::rmNearestTiesToEven, &isInexact);
  return value.convertToDouble();
}
inline double nearestF16(double x) { return roundedTo(llvm::APFloat::IEEEhalf(), x); }
inline double nearestBf16(double x) { return roundedTo(llvm::APFloat::BFloat(), x); }

} // namespace hlx::formulas
