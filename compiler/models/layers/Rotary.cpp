#include "compiler/models/layers/Rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hlx::transformer {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

double ramp(double value, double from, double to) { return std::clamp((value - from) / (to - from), 0.0, 1.0); }

/// How far a pair is stretched, from zero to one.
double stretchedShare(const Rotary &rotary, int64_t pair, double frequency) {
  auto context = double(rotary.originalContext);
  switch (rotary.scaling) {
  case Rotary::Scaling::None:
    return 0;
  case Rotary::Scaling::Linear:
    return 1;
  case Rotary::Scaling::Llama3:
    return 1 - ramp(context * frequency / kTurn, rotary.slowTurns, rotary.fastTurns);
  case Rotary::Scaling::Yarn:
    break;
  }
  auto pairThatTurns = [&](double turns) {
    return double(rotary.size) * std::log(context / (turns * kTurn)) / (2 * std::log(rotary.base));
  };
  double first = pairThatTurns(rotary.fastTurns), last = pairThatTurns(rotary.slowTurns);
  first = std::max(rotary.roundRamp ? std::floor(first) : first, 0.0);
  last = std::min(rotary.roundRamp ? std::ceil(last) : last, double(rotary.size - 1));
  return ramp(double(pair), first, first == last ? last + 0.001 : last);
}

} // namespace

std::vector<double> rotaryFrequencies(const Rotary &rotary, bool isLongText) {
  const std::vector<double> &divisors =
      isLongText && !rotary.longDivisors.empty() ? rotary.longDivisors : rotary.divisors;
  std::vector<double> frequencies;
  for (int64_t pair = 0; pair < rotary.size / 2; ++pair) {
    double frequency = std::pow(rotary.base, -2.0 * double(pair) / double(rotary.size));
    if (!divisors.empty())
      frequency /= divisors[pair];
    frequencies.push_back(std::lerp(frequency, frequency / rotary.factor, stretchedShare(rotary, pair, frequency)));
  }
  return frequencies;
}

RotaryTable rotaryTable(Builder &b, const Rotary &rotary, int64_t positions, bool isLongText) {
  std::vector<double> frequencies = rotaryFrequencies(rotary, isLongText);
  std::vector<float> cosines, sines;
  for (int64_t position = 0; position < positions; ++position)
    for (double frequency : frequencies) {
      cosines.push_back(float(rotary.amplitude * std::cos(double(position) * frequency)));
      sines.push_back(float(rotary.amplitude * std::sin(double(position) * frequency)));
    }
  auto type = RankedTensorType::get({positions, rotary.size / 2}, b.getF32Type());
  auto constant = [&](ArrayRef<float> values) -> Value {
    return b.make<ConstantOp>(type, mlir::DenseElementsAttr::get(type, values));
  };
  return {constant(cosines), constant(sines)};
}

Value rotate(Builder &b, Value heads, const RotaryTable &table, bool interleaved) {
  ArrayRef<int64_t> shape = shapeOf(heads);
  int64_t pairs = shapeOf(table.cosines).back();
  if (int64_t unturned = shape[3] - 2 * pairs; unturned > 0) {
    Value turned = rotate(b, b.slice(heads, 3, 0, 2 * pairs), table, interleaved);
    return b.concat({turned, b.slice(heads, 3, 2 * pairs, unturned)}, 3);
  }
  // Each element's partner is a view, so the rotation is elementwise and needs no concatenation.
  int64_t memberAxis = interleaved ? 4 : 3;
  Dims pairedShape{shape[0], shape[1], shape[2], pairs, pairs}, angleShape{-1, shape[1], 1, pairs, pairs};
  pairedShape[memberAxis] = 2;
  angleShape[memberAxis] = 1;
  Value paired = b.reshape(heads, pairedShape);
  Value turned = b.mul(b.slice(paired, memberAxis, 1, 2, -1), b.reshape(table.sines, angleShape));
  Value isFirst = b.compare(Predicate::Eq, b.iota(pairedShape, memberAxis), 0.0);
  turned = b.select(isFirst, b.unary(UnaryKind::Neg, turned), turned);
  return b.reshape(b.add(b.mul(paired, b.reshape(table.cosines, angleShape)), turned), shape);
}

} // namespace hlx::transformer
