// Every function of Functions.td on a device, against the interpreter, over all magnitudes. Unlike in the case table,
// each element's error counts against that element.
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "test/kernels/Device.h"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace hlx::testing {
namespace {

/// exp(x) is exp2(x * log2(e)), and rounding that product costs up to 88 last places.
constexpr double kRelativeError = 3e-5;
/// An activation is a difference or a product of terms near one, and has their absolute error, as in PyTorch.
constexpr double kActivationError = 2e-6;

const Elements kCorners = {0, 0.5, 1, 1.5, 2, 2.5, 3, 10, 89.2, 65504, 65520, 0x1p24, 0x1p100, FLT_MAX, HUGE_VAL, NAN};

/// A third each: any magnitude, moderate ones, and those close to where functions have roots, poles and ties.
Elements drawFloats(std::mt19937_64 &engine) {
  constexpr int kCount = 3 * 2048;
  constexpr double kAnchors[] = {1, 1, 1, 2, 0.5, std::numbers::pi / 2, std::numbers::pi, 2049};
  auto between = [&](double low, double high) { return low + (high - low) * std::ldexp(double(engine() >> 11), -53); };
  auto sign = [&] { return engine() % 2 == 0 ? 1 : -1; };
  Elements values;
  for (int index = 0; index < kCount; ++index) {
    double magnitude = index % 3 == 0 ? std::exp2(between(-120, 127.9))
                       : index % 3 == 1
                           ? std::exp2(between(-8, 8))
                           : kAnchors[engine() % std::size(kAnchors)] * (1 + sign() * std::exp2(between(-26, -1)));
    values.push_back(float(sign() * magnitude));
  }
  return values;
}

/// Random pairs, and then every pair of corners with every sign.
std::pair<Elements, Elements> drawOperands(uint64_t seed) {
  std::mt19937_64 engine(seed);
  Elements x = drawFloats(engine), y = drawFloats(engine);
  std::shuffle(y.begin(), y.end(), engine);
  for (double first : kCorners)
    for (double second : kCorners)
      for (int signs = 0; signs < 4; ++signs) {
        x.push_back(float(signs % 2 == 0 ? first : -first));
        y.push_back(float(signs / 2 == 0 ? second : -second));
      }
  return {x, y};
}

struct Function {
  std::string name;
  const ElementwiseFunction *definition;
  std::function<Value(Graph &, Value, Value)> build;
};

std::ostream &operator<<(std::ostream &out, const Function &function) { return out << function.name; }

std::vector<Function> floatFunctions() {
  std::vector<Function> functions;
  for (uint32_t number = 0; number <= getMaxEnumValForUnaryKind(); ++number) {
    auto kind = UnaryKind(number);
    functions.push_back({stringifyEnum(kind).str(), &UnaryOp::functionOf(kind),
                         [kind](Graph &g, Value x, Value) { return g.unary(kind, x); }});
  }
  for (uint32_t number = 0; number <= getMaxEnumValForBinaryKind(); ++number) {
    auto kind = BinaryKind(number);
    functions.push_back({stringifyEnum(kind).str(), &BinaryOp::functionOf(kind),
                         [kind](Graph &g, Value x, Value y) { return g.binary(kind, x, y); }});
  }
  std::erase_if(functions, [](const Function &function) { return !function.definition->ofFloats; });
  return functions;
}

bool isPromised(const Function &function, double x, double y) {
  // Vulkan defines no quotient by more than 2^126.
  if (function.name == "div")
    return !(std::abs(y) > 0x1p126 && std::isfinite(y));
  // Its formula has the square, as PyTorch's has.
  return function.name != "gelu_tanh_slope" || !(std::abs(x) > 1e19);
}

bool isNear(const Function &function, double actual, double exact) {
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) && std::isnan(actual);
  bool mustBeExact = function.definition->has(FunctionProperty::IsPiecewiseConstant) ||
                     function.name.starts_with("round") || function.name == "rem";
  // Devices may take a subnormal number for zero.
  double allowed = mustBeExact ? FLT_MIN : 4 * FLT_MIN + kRelativeError * std::abs(exact);
  allowed += function.definition->has(FunctionProperty::IsActivation) ? kActivationError : 0;
  if (std::isinf(float(exact)) || std::isinf(actual))
    return actual * exact > 0 && std::min(std::abs(actual), std::abs(exact)) >= FLT_MAX * (1 - kRelativeError);
  return std::abs(actual - exact) <= allowed;
}

Result<Elements> runOnDevice(const Function &function, const Elements &x, const Elements &y) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, [&](Graph &g) {
    Value first = g.floatsOf({std::ssize(x)}, x);
    g.output(function.build(g, first, g.floatsOf({std::ssize(y)}, y)));
  });
  HLX_ASSIGN(auto plan, DeviceRun::compile(example, {.targets = {Target::Portable}}));
  HLX_ASSIGN(DeviceRun device, DeviceRun::open(plan, Target::Portable, {step::kForwardEntry}));
  HLX_TRY(device.set(example.contents));
  Contents results;
  HLX_TRY(device.run(step::kForwardEntry, plan::Role::Output, results));
  return results.at("output0");
}

using SweepTest = ::testing::TestWithParam<Function>;

TEST_P(SweepTest, MatchesInterpreterAtAllMagnitudes) {
  constexpr int kMaxReported = 8;
  const Function &function = GetParam();
  auto [x, y] = drawOperands(::testing::GTEST_FLAG(random_seed));
  Result<Elements> results = runOnDevice(function, x, y);
  ASSERT_TRUE(results.ok()) << results.status().message();
  int wrong = 0;
  for (auto [first, second, actual] : llvm::zip_equal(x, y, *results)) {
    double exact = function.definition->ofFloats(first, second);
    if (isPromised(function, first, second) && !isNear(function, actual, exact) && ++wrong <= kMaxReported)
      ADD_FAILURE() << formatted("at %.9g, %.9g it gives %.9g, not %.9g", first, second, actual, exact);
  }
  EXPECT_EQ(wrong, 0);
}

INSTANTIATE_TEST_SUITE_P(Functions, SweepTest, ::testing::ValuesIn(floatFunctions()),
                         ::testing::PrintToStringParamName());

} // namespace
} // namespace hlx::testing
