#include "compiler/models/Rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hlx::transformer {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

double ramp(double value, double from, double to) { return std::clamp((value - from) / (to - from), 0.0, 1.0); }

/// How far a pair is stretched, from zero to one.
double stretchedShare(const Rotary &rotary, int64_t headSize, int64_t pair, double frequency) {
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
    return double(headSize) * std::log(context / (turns * kTurn)) / (2 * std::log(rotary.base));
  };
  double first = pairThatTurns(rotary.fastTurns), last = pairThatTurns(rotary.slowTurns);
  first = std::max(rotary.roundRamp ? std::floor(first) : first, 0.0);
  last = std::min(rotary.roundRamp ? std::ceil(last) : last, double(headSize - 1));
  return ramp(double(pair), first, first == last ? last + 0.001 : last);
}

} // namespace

std::vector<double> rotaryFrequencies(const Rotary &rotary, int64_t headSize) {
  std::vector<double> frequencies;
  for (int64_t pair = 0; pair < headSize / 2; ++pair) {
    double frequency = std::pow(rotary.base, -2.0 * double(pair) / double(headSize));
    frequencies.push_back(
        std::lerp(frequency, frequency / rotary.factor, stretchedShare(rotary, headSize, pair, frequency)));
  }
  return frequencies;
}

RotaryTable rotaryTable(Builder &b, const Rotary &rotary, int64_t headSize, int64_t positions) {
  std::vector<double> frequencies = rotaryFrequencies(rotary, headSize);
  std::vector<float> cosines, sines;
  for (int64_t position = 0; position < positions; ++position)
    for (double frequency : frequencies) {
      cosines.push_back(float(rotary.amplitude * std::cos(double(position) * frequency)));
      sines.push_back(float(rotary.amplitude * std::sin(double(position) * frequency)));
    }
  auto type = RankedTensorType::get({positions, headSize / 2}, b.getF32Type());
  auto constant = [&](ArrayRef<float> values) -> Value {
    return b.make<ConstantOp>(type, mlir::DenseElementsAttr::get(type, values));
  };
  return {constant(cosines), constant(sines)};
}

Value rotate(Builder &b, Value heads, const RotaryTable &table) {
  ArrayRef<int64_t> shape = shapeOf(heads);
  int64_t pairs = shape[3] / 2;
  // Each element's partner is a view, so the rotation is elementwise and needs no concatenation.
  Value halves = b.reshape(heads, {shape[0], shape[1], shape[2], 2, pairs});
  Value partners = b.slice(halves, 3, 1, 2, -1);
  Value cosines = b.reshape(table.cosines, {shape[1], 1, 1, pairs});
  Value sines = b.reshape(table.sines, {shape[1], 1, 1, pairs});
  Value turned = b.mul(partners, sines);
  Value isFirst = b.compare(Predicate::Eq, b.iota(shapeOf(halves), 3), 0.0);
  turned = b.select(isFirst, b.unary(UnaryKind::Neg, turned), turned);
  return b.reshape(b.add(b.mul(halves, cosines), turned), shape);
}

} // namespace hlx::transformer
