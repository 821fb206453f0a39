#include "compiler/training/Float8Moments.h"

#include <numbers>

namespace hlx {
namespace {

constexpr double kLargestCode = 448, kSmallestNormalCode = 0x1p-6, kSmallestCode = 0x1p-9;
constexpr double kCodesInAnOctave = 8;
/// Keeps the scale of a block of zeros, and its product with any code, a normal f32.
constexpr double kSmallestScale = 0x1p-110;

/// The power of two next to a positive value: below it with Floor, and above it with Ceil.
Value powerOfTwo(Builder &b, UnaryKind rounding, Value value) {
  Value exponent = b.unary(rounding, b.mul(b.unary(UnaryKind::Log, value), std::numbers::log2e));
  return b.unary(UnaryKind::Exp, b.mul(exponent, std::numbers::ln2));
}

/// Picks one of the two codes around each value, so that the mean is the value.
Value roundStochastically(Builder &b, Value values, Value noise) {
  Value octave = powerOfTwo(b, UnaryKind::Floor, b.max(b.unary(UnaryKind::Abs, values), kSmallestNormalCode));
  Value spacing = b.div(octave, kCodesInAnOctave);
  return b.mul(b.unary(UnaryKind::Floor, b.add(b.div(values, spacing), noise)), spacing);
}

Value readCodes(Builder &b, const Float8Buffers &buffers) {
  return b.convert(b.reshape(b.read(buffers.codes), {-1, kGroupBlock}), b.getF32Type());
}

Value readScales(Builder &b, const Float8Buffers &buffers) { return b.reshape(b.read(buffers.scales), {-1, 1}); }

} // namespace

Value readFloat8(Builder &b, const Float8Buffers &buffers) {
  return b.mul(readCodes(b, buffers), readScales(b, buffers));
}

void writeFloat8(Builder &b, const Float8Buffers &buffers, Value values, Float8Rounding rounding, Value condition) {
  // With powers of two, a value that stays the same keeps an exact code while its neighbours change the scale.
  Value largest = b.reduce(ReduceKind::Max, b.unary(UnaryKind::Abs, values), {1}, true);
  Value scales = powerOfTwo(b, UnaryKind::Ceil, b.max(b.div(largest, kLargestCode), kSmallestScale));
  Value codes = roundStochastically(b, b.div(values, scales), rounding.noise);
  if (rounding.staysPositive)
    codes = b.select(b.compare(Predicate::Gt, values, 0.0), b.max(codes, kSmallestCode), 0.0);

  codes = b.reshape(b.select(condition, codes, readCodes(b, buffers)), {-1});
  b.write(buffers.codes, b.convert(codes, BufferOp(buffers.codes).getTensorType().getElementType()));
  b.write(buffers.scales, b.reshape(b.select(condition, scales, readScales(b, buffers)), {-1}));
}

} // namespace hlx
