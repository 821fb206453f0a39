// Arithmetic, logic, casts and activations.
#include "compiler/frontend/onnx/Operators.h"

#include <numbers>

namespace hlx::importer {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kHalfPi = std::numbers::pi / 2;

/// Integers of 8 and 16 bits are held in 32, so their overflow needs help.
Value wrap(Call &call, Value value, ElementType type) {
  if (!isInt(value) || elementBytes(type) >= 4)
    return value;
  double range = std::ldexp(1, 8 * int(elementBytes(type)));
  if (type == ElementType::U8 || type == ElementType::U16)
    return call.binary(BinaryKind::And, value, range - 1);
  return call.sub(call.binary(BinaryKind::And, call.add(value, range / 2), range - 1), range / 2);
}

/// The second input, which must suit the first.
Value second(Call &call) {
  Value rhs = call.inputLike(1, call.input(0));
  Call::commonShape({call.input(0), rhs});
  return rhs;
}

template <UnaryKind kind>
Value floatFunction(Call &call) {
  return call.unary(kind, call.floats(0));
}

template <UnaryKind kind>
Value numberFunction(Call &call) {
  return call.unary(kind, call.numbers(0));
}

template <BinaryKind kind>
Value arithmetic(Call &call) {
  return wrap(call, call.binary(kind, call.numbers(0), second(call)), call.operand(0).type);
}

template <BinaryKind kind>
Value logical(Call &call) {
  return call.binary(kind, call.bools(0), second(call));
}

template <BinaryKind kind>
Value bitwise(Call &call) {
  require(!isFloat(call.input(0)), "the inputs must hold integers");
  return call.binary(kind, call.input(0), second(call));
}

template <BinaryKind kind>
Value combineAll(Call &call) {
  Value result = call.numbers(0);
  for (size_t index = 1; index < call.inputCount(); ++index) {
    Call::commonShape({result, call.inputLike(index, result)});
    result = call.binary(kind, result, call.input(index));
  }
  return result;
}

template <Predicate predicate>
Value comparison(Call &call) {
  auto number = [&](Value value) { return isBool(value) ? call.toInts(value) : value; };
  Value rhs = number(second(call));
  return call.compare(predicate, number(call.input(0)), rhs);
}

Value castTo(Call &call, ElementType type) {
  Value result = call.convert(call.input(0), computeType(type, call.getContext()));
  bool fits = isBool(call.input(0)) || call.operand(0).type == type;
  return call.typed(fits ? result : wrap(call, result, type), type);
}

Value mod(Call &call) {
  Value divisor = second(call), remainder = call.binary(BinaryKind::Rem, call.numbers(0), divisor);
  if (call.flag("fmod"))
    return remainder;
  // The result takes the sign of the divisor.
  Value isNegative = call.compare(Predicate::Lt, remainder, 0.0);
  Value differs = call.binary(BinaryKind::Xor, isNegative, call.compare(Predicate::Lt, divisor, 0.0));
  Value needsShift = call.both(differs, call.compare(Predicate::Ne, remainder, 0.0));
  return call.select(needsShift, call.add(remainder, divisor), remainder);
}

/// By squaring, since f32 cannot hold every 32-bit result.
Value integerPower(Call &call, Value base, Value exponent) {
  // Only 0, 1 and -1 have a 32nd power that fits, and for those the parity decides.
  Value parity = call.binary(BinaryKind::And, exponent, 1.0);
  Value bits = call.min(call.unary(UnaryKind::Abs, exponent), call.add(parity, 30.0));
  Value result = call.splatLike(base, 1), square = base;
  for (int bit = 1; bit < 32; bit *= 2) {
    Value isSet = call.compare(Predicate::Ne, call.binary(BinaryKind::And, bits, double(bit)), 0.0);
    result = call.select(isSet, call.mul(result, square), result);
    square = call.mul(square, square);
  }
  Value isFraction = call.both(call.compare(Predicate::Lt, exponent, 0.0),
                               call.compare(Predicate::Gt, call.unary(UnaryKind::Abs, base), 1.0));
  return call.select(isFraction, 0.0, result);
}

Value power(Call &call) {
  Value base = call.numbers(0), exponent = call.numbers(1);
  Dims shape = Call::commonShape({base, exponent});
  std::optional<double> fixed = splatValue(exponent);
  if (fixed == 1.0 || fixed == 2.0 || fixed == 3.0) {
    Value result = base;
    for (int factors = 1; factors < int(*fixed); ++factors)
      result = call.mul(result, base);
    return call.broadcast(result, shape);
  }
  if (isInt(base) && isInt(exponent))
    return integerPower(call, base, exponent);
  if (isFloat(base) && (fixed == 0.5 || fixed == -0.5))
    return call.broadcast(call.unary(*fixed > 0 ? UnaryKind::Sqrt : UnaryKind::Rsqrt, base), shape);
  Value result = call.binary(BinaryKind::Pow, call.toFloats(base), call.toFloats(exponent));
  // A device's power may fall just short of a whole number.
  return isInt(base) ? call.toInts(call.mul(result, 1 + 1e-6)) : result;
}

Value where(Call &call) {
  Value onTrue = call.input(1), onFalse = call.inputLike(2, onTrue);
  Call::commonShape({call.bools(0), onTrue, onFalse});
  return call.select(call.input(0), onTrue, onFalse);
}

Value isInfinite(Call &call) {
  Value input = call.floats(0), result = call.splat(call.getI1Type(), shapeOf(input), 0);
  if (call.flag("detect_positive", true))
    result = call.either(result, call.compare(Predicate::Eq, input, kInfinity));
  if (call.flag("detect_negative", true))
    result = call.either(result, call.compare(Predicate::Eq, input, -kInfinity));
  return result;
}

/// Selects, where a minimum would halve the gradient of an element on the bound.
Value clip(Call &call) {
  Value result = call.numbers(0);
  for (size_t index : {1, 2}) {
    if (!call.has(index))
      continue;
    Value bound = call.inputLike(index, result);
    Call::commonShape({result, bound});
    result = call.select(call.compare(index == 1 ? Predicate::Lt : Predicate::Gt, result, bound), bound, result);
  }
  return result;
}

/// `input` where it is positive or NaN, else `otherwise`.
Value positiveOr(Call &call, Value input, Value otherwise) {
  return call.select(call.compare(Predicate::Le, input, 0.0), otherwise, input);
}

/// `alpha * (exp(x / width) - 1)` below zero. The branch that is not taken stays finite, and so does its gradient.
Value exponentialUnit(Call &call, double alpha, double width = 1) {
  Value input = call.floats(0), negative = call.select(call.compare(Predicate::Le, input, 0.0), input, 0.0);
  return positiveOr(call, input, call.mul(call.unary(UnaryKind::Expm1, call.div(negative, width)), alpha));
}

Value hardSigmoid(Call &call, double alpha, double beta) {
  return call.min(call.max(call.add(call.mul(call.floats(0), alpha), beta), 0.0), 1.0);
}

Value softplus(Call &call) {
  Value input = call.floats(0), isPositive = call.compare(Predicate::Gt, input, 0.0);
  Value minusMagnitude = call.select(isPositive, call.unary(UnaryKind::Neg, input), input);
  Value tail = call.unary(UnaryKind::Log1p, call.unary(UnaryKind::Exp, minusMagnitude));
  return call.add(call.select(isPositive, input, 0.0), tail);
}

Value prelu(Call &call) {
  Value input = call.numbers(0);
  Call::requireBroadcastsTo(call.inputLike(1, input), shapeOf(input), "the slope");
  return positiveOr(call, input, call.mul(input, call.input(1)));
}

Value swish(Call &call) {
  Value input = call.floats(0);
  double alpha = call.real("alpha", 1);
  return alpha == 1 ? call.unary(UnaryKind::Silu, input)
                    : call.mul(input, call.unary(UnaryKind::Sigmoid, call.mul(input, alpha)));
}

Value gelu(Call &call) {
  bool isExact = call.choice("approximate", {"none", "tanh"}) == "none";
  return call.unary(isExact ? UnaryKind::Gelu : UnaryKind::GeluTanh, call.floats(0));
}

Value shrink(Call &call) {
  Value input = call.toFloats(call.numbers(0));
  Value moved = call.sub(input, call.mul(call.unary(UnaryKind::Sign, input), call.real("bias", 0)));
  Value isLarge = call.compare(Predicate::Gt, call.unary(UnaryKind::Abs, input), call.real("lambd", 0.5));
  return call.convert(call.select(isLarge, moved, 0.0), elementOf(call.input(0)));
}

Value arcsine(Call &call) {
  // The half-angle form has no pole at 1.
  Value x = call.floats(0), cosine = call.unary(UnaryKind::Sqrt, call.sub(1.0, call.mul(x, x)));
  return call.mul(call.unary(UnaryKind::Atan, call.div(x, call.add(cosine, 1.0))), 2.0);
}

/// `(f(x) + sign * f(-x)) / 2`
Value hyperbolic(Call &call, UnaryKind function, double sign) {
  Value x = call.floats(0), mirrored = call.unary(function, call.unary(UnaryKind::Neg, x));
  return call.mul(call.add(call.unary(function, x), call.mul(mirrored, sign)), 0.5);
}

/// `log(x + sqrt(x^2 + offset))`
Value areaFunction(Call &call, Value x, double offset) {
  return call.unary(UnaryKind::Log, call.add(x, call.unary(UnaryKind::Sqrt, call.add(call.mul(x, x), offset))));
}

Value areaSine(Call &call) {
  // The formula cancels for negative numbers, so it is used on the magnitude.
  Value x = call.floats(0), sign = call.select(call.compare(Predicate::Lt, x, 0.0), call.splatLike(x, -1), 1.0);
  return call.mul(areaFunction(call, call.mul(x, sign), 1), sign);
}

const Operator kOperators[] = {
    {"Abs", numberFunction<UnaryKind::Abs>},
    {"Neg", numberFunction<UnaryKind::Neg>},
    {"Sign", numberFunction<UnaryKind::Sign>},
    {"Ceil", floatFunction<UnaryKind::Ceil>},
    {"Floor", floatFunction<UnaryKind::Floor>},
    {"Round", floatFunction<UnaryKind::Round>},
    {"Exp", floatFunction<UnaryKind::Exp>},
    {"Log", floatFunction<UnaryKind::Log>},
    {"Sqrt", floatFunction<UnaryKind::Sqrt>},
    {"Erf", floatFunction<UnaryKind::Erf>},
    {"Reciprocal", [](Call &c) { return c.div(1.0, c.floats(0)); }},

    {"Sin", floatFunction<UnaryKind::Sin>},
    {"Cos", floatFunction<UnaryKind::Cos>},
    {"Tan", [](Call &c) { return c.div(floatFunction<UnaryKind::Sin>(c), floatFunction<UnaryKind::Cos>(c)); }},
    {"Asin", arcsine},
    {"Acos", [](Call &c) { return c.sub(kHalfPi, arcsine(c)); }},
    {"Atan", floatFunction<UnaryKind::Atan>},
    {"Sinh", [](Call &c) { return hyperbolic(c, UnaryKind::Expm1, -1); }},
    {"Cosh", [](Call &c) { return hyperbolic(c, UnaryKind::Exp, 1); }},
    {"Tanh", floatFunction<UnaryKind::Tanh>},
    {"Asinh", areaSine},
    {"Acosh", [](Call &c) { return areaFunction(c, c.floats(0), -1); }},
    {"Atanh", [](Call &c) { return hyperbolic(c, UnaryKind::Log1p, -1); }},

    {"Add", arithmetic<BinaryKind::Add>},
    {"Sub", arithmetic<BinaryKind::Sub>},
    {"Mul", arithmetic<BinaryKind::Mul>},
    {"Div", arithmetic<BinaryKind::Div>},
    {"Mod", mod, "fmod"},
    {"Pow", power},
    {"Min", combineAll<BinaryKind::Min>},
    {"Max", combineAll<BinaryKind::Max>},
    {"Sum", combineAll<BinaryKind::Add>},
    {"Mean", [](Call &c) { return c.div(combineAll<BinaryKind::Add>(c), double(c.inputCount())); }},
    {"Clip", clip},

    {"Not", [](Call &c) { return c.unary(UnaryKind::Not, c.bools(0)); }},
    {"And", logical<BinaryKind::And>},
    {"Or", logical<BinaryKind::Or>},
    {"Xor", logical<BinaryKind::Xor>},
    {"BitwiseNot", [](Call &c) { return wrap(c, c.sub(-1.0, c.ints(0)), c.operand(0).type); }},
    {"BitwiseAnd", bitwise<BinaryKind::And>},
    {"BitwiseOr", bitwise<BinaryKind::Or>},
    {"BitwiseXor", bitwise<BinaryKind::Xor>},
    {"Equal", comparison<Predicate::Eq>},
    {"Less", comparison<Predicate::Lt>},
    {"LessOrEqual", comparison<Predicate::Le>},
    {"Greater", comparison<Predicate::Gt>},
    {"GreaterOrEqual", comparison<Predicate::Ge>},
    {"IsNaN", [](Call &c) { return c.compare(Predicate::Ne, c.floats(0), c.floats(0)); }},
    {"IsInf", isInfinite, "detect_negative detect_positive"},
    {"Where", where},
    {"Cast", [](Call &c) { return castTo(c, elementTypeOf(c.required<int64_t>("to"), "the result")); },
     "to saturate round_mode"},
    {"CastLike", [](Call &c) { return castTo(c, c.operand(1).type); }, "saturate round_mode"},

    {"Relu", [](Call &c) { return positiveOr(c, c.numbers(0), c.splatLike(c.input(0), 0)); }},
    {"LeakyRelu", [](Call &c) { return positiveOr(c, c.floats(0), c.mul(c.floats(0), c.real("alpha", 0.01))); },
     "alpha"},
    {"PRelu", prelu},
    {"ThresholdedRelu",
     [](Call &c) { return c.select(c.compare(Predicate::Gt, c.floats(0), c.real("alpha", 1)), c.floats(0), 0.0); },
     "alpha"},
    {"Elu", [](Call &c) { return exponentialUnit(c, c.real("alpha", 1)); }, "alpha"},
    {"Celu", [](Call &c) { return exponentialUnit(c, c.real("alpha", 1), c.real("alpha", 1)); }, "alpha"},
    {"Selu",
     [](Call &c) { return c.mul(exponentialUnit(c, c.real("alpha", 1.67326319)), c.real("gamma", 1.05070102)); },
     "alpha gamma"},
    {"Sigmoid", floatFunction<UnaryKind::Sigmoid>},
    {"HardSigmoid", [](Call &c) { return hardSigmoid(c, c.real("alpha", 0.2), c.real("beta", 0.5)); }, "alpha beta"},
    {"HardSwish", [](Call &c) { return c.mul(c.floats(0), hardSigmoid(c, 1.0 / 6, 0.5)); }},
    {"Swish", swish, "alpha"},
    {"Gelu", gelu, "approximate"},
    {"Softplus", softplus},
    {"Mish", [](Call &c) { return c.mul(c.floats(0), c.unary(UnaryKind::Tanh, softplus(c))); }},
    {"Softsign", [](Call &c) { return c.div(c.floats(0), c.add(c.unary(UnaryKind::Abs, c.floats(0)), 1.0)); }},
    {"Shrink", shrink, "bias lambd"},
};

} // namespace

ArrayRef<Operator> elementwiseOperators() { return kOperators; }

} // namespace hlx::importer
