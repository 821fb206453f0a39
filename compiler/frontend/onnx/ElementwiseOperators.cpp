// Arithmetic, logic, casts and activations.
#include "compiler/frontend/onnx/Operators.h"

#include "compiler/ir/Queries.h"

namespace hlx::importer {
namespace {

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
  return wrap(call, call.unary(kind, call.numbers(0)), call.operand(0).type);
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

/// Whether only matrix products use the node's result.
bool feedsOnlyProducts(Call &call) {
  constexpr StringRef kViews[] = {"Dropout", "Expand", "Identity", "Reshape", "Transpose"};
  constexpr StringRef kProducts[] = {"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"};
  auto isProduct = [&](const Use &use) { return llvm::is_contained(kProducts, use.node->op); };
  auto isOther = [&](const Use &use) {
    return !isProduct(use) && !llvm::is_contained(kViews, use.node->op) && use.node->op != "Shape";
  };
  const Uses &uses = call.importer.uses;
  return call.wants(0) && uses.find(call.node.outputs[0], kViews, isProduct) &&
         !uses.find(call.node.outputs[0], kViews, isOther);
}

Value castToFloats(Call &call, ElementType type) {
  Value input = call.input(0);
  const Elements *unsaturated = call.importer.wideIntegers.trueValuesOf(input);
  if (!unsaturated)
    call.importer.wideIntegers.checkUnsaturated(call, input);
  Value result = unsaturated ? call.constant(call.getF32Type(), shapeOf(input), *unsaturated) : call.toFloats(input);
  // A product takes its operands in the target's precision, and a rounding would hide attention and weights from it.
  if (elementBytes(type) > 2 || call.operand(0).type == type || isBool(input) || feedsOnlyProducts(call))
    return result;
  return call.unary(type == ElementType::F16 ? UnaryKind::RoundF16 : UnaryKind::RoundBf16, result);
}

Value castToIntegers(Call &call, ElementType type) {
  Value input = call.input(0);
  if (isBool(input) || call.operand(0).type == type)
    return call.toInts(input);
  call.importer.wideIntegers.checkUnsaturated(call, input);
  if (isWideInteger(type) && (isFloat(input) || type != ElementType::I64)) {
    // ONNX gives no meaning to what does not fit 64 bits either, and models mask it afterwards.
    Value floats = call.toFloats(input),
          whole = call.mul(call.unary(UnaryKind::Floor, call.unary(UnaryKind::Abs, floats)),
                           call.unary(UnaryKind::Sign, floats));
    checkFits(call, call.select(call.compare(Predicate::Lt, call.unary(UnaryKind::Abs, floats), 0x1p63), whole, 0.0),
              type);
  }
  return wrap(call, call.toInts(input), type);
}

Value castTo(Call &call, ElementType type) {
  if (type == ElementType::Bool)
    return call.typed(call.convert(call.input(0), call.getI1Type()), type);
  return call.typed(isFloatType(type) ? castToFloats(call, type) : castToIntegers(call, type), type);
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

Value powerOfIntegers(Call &call, Value base, Value exponent) {
  Value estimate = call.binary(BinaryKind::Pow, call.toFloats(base), call.toFloats(exponent));
  if (isWideInteger(call.operand(0).type)) {
    Value isDefined = call.compare(Predicate::Ge, exponent, 0.0);
    checkFits(call, call.select(isDefined, estimate, 0.0), call.operand(0).type);
  }
  if (isInt(exponent))
    return integerPower(call, base, exponent);
  // A device's root of a square may fall just short of the whole number.
  Value nearest = call.unary(UnaryKind::Round, estimate);
  Value isNear =
      call.compare(Predicate::Le, call.unary(UnaryKind::Abs, call.sub(estimate, nearest)), call.mul(nearest, 1e-6));
  Value isWhole = call.compare(Predicate::Eq, call.unary(UnaryKind::Floor, exponent), exponent);
  return call.select(isWhole, integerPower(call, base, call.toInts(exponent)),
                     call.toInts(call.select(isNear, nearest, estimate)));
}

/// Small constant powers of floats become products and roots in `simplify`.
Value power(Call &call) {
  Value base = call.numbers(0), exponent = call.numbers(1);
  Call::commonShape({base, exponent});
  return isInt(base) ? powerOfIntegers(call, base, exponent)
                     : call.binary(BinaryKind::Pow, base, call.toFloats(exponent));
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

/// `bound` where `input` lies beyond it. An element on the bound keeps its whole gradient, as in PyTorch's clamp.
Value clampTo(Call &call, Value input, Predicate liesBeyond, Value bound) {
  Call::commonShape({input, bound});
  Value isReplaced = call.compare(liesBeyond, input, bound);
  if (isFloat(bound) && !splatValue(bound))
    isReplaced = call.either(isReplaced, call.compare(Predicate::Ne, bound, bound));
  return call.select(isReplaced, bound, input);
}

/// PyTorch's hardtanh and ReLU6 pass no gradient on their bounds. Without a record of the call, the bounds show ReLU6.
bool isHardtanh(Call &call) {
  if (!call.node.torch.name.empty())
    return call.node.torch.isOneOf({"hardtanh", "relu6"});
  return call.has(1) && call.has(2) && splatValue(call.input(1)) == 0.0 && splatValue(call.input(2)) == 6.0;
}

Value clip(Call &call) {
  Value result = call.numbers(0);
  bool isFlatOnBounds = isHardtanh(call);
  if (call.has(1))
    result = clampTo(call, result, isFlatOnBounds ? Predicate::Le : Predicate::Lt, call.inputLike(1, result));
  if (call.has(2))
    result = clampTo(call, result, isFlatOnBounds ? Predicate::Ge : Predicate::Gt, call.inputLike(2, result));
  return result;
}

/// Whether the value is a constant such as the lowest float, which only keeps a mask finite.
bool isHugeConstant(Call &call, Value value) {
  const Elements *known =
      sizeOf(beforeViews(value)) == 1 ? call.importer.constants.evaluate(beforeViews(value)) : nullptr;
  return known && std::abs(known->front()) >= 1e9;
}

/// PyTorch's maximum and minimum give each operand half the gradient of a tie, even if the other does not train.
template <BinaryKind kind>
Value extremum(Call &call) {
  Value result = combineAll<kind>(call);
  if (!isFloat(result) || call.inputCount() != 2 || isHugeConstant(call, call.input(0)) ||
      isHugeConstant(call, call.input(1)))
    return result;
  Value lhs = call.input(0), rhs = call.input(1);
  if (call.node.torch.isOneOf({"clamp", "clamp_min", "clamp_max"}))
    return clampTo(call, lhs, kind == BinaryKind::Max ? Predicate::Lt : Predicate::Gt, rhs);
  Value sumFits = call.compare(Predicate::Lt, call.unary(UnaryKind::Abs, result), 1e38);
  Value isTie = call.both(call.compare(Predicate::Eq, lhs, rhs), sumFits);
  return call.select(isTie, call.mul(call.add(lhs, rhs), 0.5), result);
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

const Operator kElementwiseOperators[] = {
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
    {"Tan", floatFunction<UnaryKind::Tan>},
    {"Asin", floatFunction<UnaryKind::Asin>},
    {"Acos", floatFunction<UnaryKind::Acos>},
    {"Atan", floatFunction<UnaryKind::Atan>},
    {"Sinh", floatFunction<UnaryKind::Sinh>},
    {"Cosh", floatFunction<UnaryKind::Cosh>},
    {"Tanh", floatFunction<UnaryKind::Tanh>},
    {"Asinh", floatFunction<UnaryKind::Asinh>},
    {"Acosh", floatFunction<UnaryKind::Acosh>},
    {"Atanh", floatFunction<UnaryKind::Atanh>},

    {"Add", arithmetic<BinaryKind::Add>},
    {"Sub", arithmetic<BinaryKind::Sub>},
    {"Mul", arithmetic<BinaryKind::Mul>},
    {"Div", arithmetic<BinaryKind::Div>},
    {"Mod", mod, "fmod"},
    {"Pow", power},
    {"Min", extremum<BinaryKind::Min>},
    {"Max", extremum<BinaryKind::Max>},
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

    {"Relu", [](Call &c) { return c.max(c.numbers(0), 0.0); }},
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
    {"Softplus", floatFunction<UnaryKind::Softplus>},
    {"Mish",
     [](Call &c) { return c.mul(c.floats(0), c.unary(UnaryKind::Tanh, floatFunction<UnaryKind::Softplus>(c))); }},
    {"Softsign", [](Call &c) { return c.div(c.floats(0), c.add(c.unary(UnaryKind::Abs, c.floats(0)), 1.0)); }},
    {"Shrink", shrink, "bias lambd"},
};

} // namespace

ArrayRef<Operator> elementwiseOperators() { return kElementwiseOperators; }

} // namespace hlx::importer
