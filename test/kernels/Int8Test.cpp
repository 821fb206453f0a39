// Products with --matmul int8: the kernels against the interpreter, and the interpreter against exact products.
#include "runtime/plan/Footprint.h"
#include "runtime/plan/StepProtocol.h"
#include "test/kernels/Device.h"
#include "test/support/Cases.h"

#include <cmath>

namespace hlx::testing {
namespace {

/// No weight, but it gets a gradient.
Value activation(Graph &g, ArrayRef<int64_t> shape) {
  Value input = g.floats(shape);
  return g.add(input, g.weight(shape, -0.01, 0.01));
}

Value layer(Graph &g, Value x, int64_t width, bool isTransposed) {
  int64_t depth = shapeOf(x).back();
  double bound = 2 / std::sqrt(double(depth));
  return g.matmul(x, isTransposed ? g.swapAxes(g.weight({width, depth}, -bound, bound), 0, 1)
                                  : g.weight({depth, width}, -bound, bound));
}

/// With its input gradient, each layer rounds its weight once by rows and once by columns.
Case oneLayer(int64_t m, int64_t n, int64_t k, bool isTransposed) {
  return {joined("layer_", m, 'x', n, 'x', k),
          [=](Graph &g) { g.output(layer(g, activation(g, {m, k}), n, isTransposed)); }};
}

void blockWithAdapter(Graph &g) {
  Value x = activation(g, {70, 96}), normed = g.norm(NormKind::Rms, x, 1e-5).getResult();
  Value adapted = g.add(layer(g, normed, 144, true), layer(g, layer(g, normed, 8, true), 144, true));
  Value gated = g.mul(g.unary(UnaryKind::Silu, adapted), layer(g, normed, 144, true));
  g.output(g.add(x, layer(g, gated, 96, true)));
}

/// The weights are prepared one after the other in the same memory. Two share an input and go together, though the
/// third is set between them.
void frozenLayers(Graph &g) {
  Value x = activation(g, {20, 48});
  auto project = [&] { return g.matmul(x, g.swapAxes(g.frozen({80, 48}, -0.3, 0.3), 0, 1)); };
  Value gate = g.unary(UnaryKind::Tanh, project()), down = g.frozen({80, 40}, -0.2, 0.2);
  g.output(g.matmul(g.mul(gate, project()), down));
}

/// The kernel that rounds the joined gradient of query, key and value also takes the first two back through their
/// scales.
void frozenAttention(Graph &g) {
  Value x = activation(g, {32, 32});
  auto heads = [&] { return g.reshape(g.matmul(x, g.swapAxes(g.frozen({32, 32}, -0.3, 0.3), 0, 1)), {2, 16, 2, 16}); };
  auto scaled = [&] { return g.mul(heads(), g.floats({16, 1, 16}, 0.5, 1.5)); };
  Value query = scaled(), key = scaled();
  g.output(g.attention(query, key, heads(), {.scale = 0.25}).getResult());
}

/// As in Qwen3. The kernel that rounds the joined gradient also reduces each head of the query's and the key's.
void projectionsWithNormedHeads(Graph &g) {
  Value x = activation(g, {16, 32});
  auto heads = [&] {
    Value adapter = g.matmul(g.floats({16, 8}), g.weight({8, 192}, -0.1, 0.1));
    return g.reshape(g.add(g.matmul(x, g.swapAxes(g.frozen({192, 32}, -0.3, 0.3), 0, 1)), adapter), {16, 3, 64});
  };
  auto rotated = [&] {
    Value normed = g.mul(g.norm(NormKind::Rms, heads(), 1e-5).getResult(), g.floats({64}, 0.5, 1.5));
    Value halves = g.reshape(normed, {16, 3, 2, 32});
    return g.reshape(g.add(halves, g.mul(g.reverse(halves, 2), g.floats({16, 1, 2, 32}))), {16, 3, 64});
  };
  // These products stand for attention, which lavapipe is slow to compile.
  for (Value projected : {rotated(), rotated(), heads()})
    g.output(g.unary(UnaryKind::Tanh, g.matmul(g.reshape(projected, {16, 192}), g.floats({192, 8}, -0.1, 0.1))));
}

/// The kernel also stores the scale of each head, for the backward pass.
Case normedHeads(NormKind kind, int64_t heads, int64_t length) {
  return {joined("normed_heads_", heads, 'x', length), [=](Graph &g) {
            Value normed = g.norm(kind, activation(g, {9, heads, length}), 1e-5).getResult();
            g.output(layer(g, g.reshape(g.mul(normed, g.weight({length})), {9, -1}), 32, true));
          }};
}

/// Only every third row has a label, so the last chunks of the loss are empty.
void outputHead(Graph &g) {
  Elements labels(300, step::kIgnoredLabel);
  for (size_t row = 0; row < labels.size(); row += 3)
    labels[row] = double(row * 7 % 37);
  g.output(g.crossEntropy(layer(g, activation(g, {300, 32}), 37, true), g.intsOf({300}, labels)).getLosses());
}

constexpr int64_t kLossChunk = 128;

Cases int8Cases() {
  // The third has rows too long for the registers, and columns of several parts.
  Cases cases{oneLayer(5, 33, 37, false),      oneLayer(130, 144, 208, true),
              oneLayer(9, 40, 4400, false),    {"block_with_adapter", blockWithAdapter},
              {"frozen_layers", frozenLayers}, {"frozen_attention", frozenAttention},
              {"output_head", outputHead}};
  if (areTargetsChosen())
    cases.push_back(oneLayer(1100, 1296, 1040, true));
  return cases;
}

/// What the interpreter makes of the example's kernels on `portable`, where all else is f32.
Contents interpretInt8(const Example &example, const Contents &contents) {
  mlir::OwningOpRef<ModuleOp> module = example.model.module.get().clone();
  CompileOptions options{
      .loss = example.loss(), .int8Products = true, .lossChunk = kLossChunk, .targets = {Target::Portable}};
  PipelineRunner runner;
  EXPECT_TRUE(succeeded(buildStep(*module, options, runner)));
  return interpret(*lowerForTargets(*module, options, runner)->front().kernels, contents);
}

double distanceOverLength(const Elements &actual, const Elements &expected) {
  double distance = 0, length = 0;
  for (auto [got, wanted] : llvm::zip_equal(actual, expected)) {
    distance += (got - wanted) * (got - wanted);
    length += wanted * wanted;
  }
  return std::sqrt(distance / length);
}

class Int8Test : public TargetTest {
protected:
  Status run(const Example &example, const BackendOptions &backend, const std::string &profile, Contents &results) {
    HLX_ASSIGN(
        auto plan,
        DeviceRun::compile(
            example, {.int8Products = true, .lossChunk = kLossChunk, .targets = {GetParam()}, .backend = backend}));
    EXPECT_TRUE(hasKernel(*plan, expectedKernel));
    HLX_ASSIGN(DeviceRun device,
               DeviceRun::open(plan, GetParam(), {step::kForwardEntry, step::kGradientsEntry}, UINT64_MAX, 0, profile));
    HLX_TRY(device.set(startingContents(example)));
    HLX_TRY(device.run(step::kGradientsEntry, plan::Role::Gradient, results));
    return device.run(step::kForwardEntry, plan::Role::Output, results);
  }

  void check(const Case &item, const BackendOptions &backend = {}, const std::string &profile = "") {
    SCOPED_TRACE(item.name + " " + profile);
    Example example = Graph::build(context, item.body);
    Contents results;
    Status status = run(example, backend, profile, results);
    ASSERT_TRUE(status.ok()) << status.message();
    // In f32, an element that lies near a half rounds the other way now and then, which moves a result by about a
    // thousandth. Operands that were stored in 16 bits first round quite differently, within 1% each.
    double tolerance = GetParam() == Target::Portable ? 3e-3 : std::max(2e-2, toleranceOf(GetParam()));
    expectAgreement(results, interpretInt8(example, startingContents(example)), tolerance);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  SmallVector<StringRef> expectedKernel;
};

TEST_P(Int8Test, MatchesInterpreter) {
  // lavapipe's own profile compiles twice as fast, so only the single layers take Hopper's.
  for (const Case &item : int8Cases())
    check(item, {}, item.name.starts_with("layer_") ? "hopper" : "");
}

TEST_P(Int8Test, MatchesInterpreterInOtherConfigurations) {
  if (GetParam() == Target::PackedF16 && !areTargetsChosen())
    GTEST_SKIP() << "its 8-bit products are those of portable";
  Case block{"block_with_adapter", blockWithAdapter};
  // lavapipe takes a minute for a whole block in large tiles.
  check(areTargetsChosen() ? block : oneLayer(130, 144, 208, true),
        {.tuning = {usesMatrixUnits(GetParam()) ? "matmul=2x128x128x64x128" : "matmul=1x128x128x8x256"}});
  if (GetParam() != Target::Coopmat2)
    check(block, {}, "generic");
  check(oneLayer(20, 48, 64, true), {.fuse = FuseMode::None});
  // On lavapipe these fragments are whole matrices, and those of floats the packs of threads.
  if (usesMatrixUnits(GetParam()))
    check(oneLayer(40, 75, 200, true), {.tuning = {"fragment_rows=1"}});
}

TEST_P(Int8Test, MatchesInterpreterWhereHeadsAreNormed) {
  if (GetParam() == Target::PackedF16)
    GTEST_SKIP() << "its row kernels are those of coopmat";
  expectedKernel = {"norm+quantize_rows"};
  for (const Case &item : {normedHeads(NormKind::Layer, 3, 128), normedHeads(NormKind::Rms, 12, 4)})
    check(item);
  // Only matrix units join the gradients.
  expectedKernel = {usesMatrixUnits(GetParam()) ? "row_sum+quantize_rows" : "row_sum"};
  check({"projections_with_normed_heads", projectionsWithNormedHeads});
}

/// Attention rounds its result and its joined gradient, in whichever dispatch is the last, and sums that for the bias.
TEST_P(Int8Test, MatchesInterpreterWhereAttentionRounds) {
  if (!usesMatrixUnits(GetParam()))
    GTEST_SKIP() << "only attention on matrix units rounds";
  Case block{"attention_between_layers", [](Graph &g) {
               Value joined = g.add(layer(g, activation(g, {2 * 75, 32}), 144, true), g.weight({144}));
               auto heads = [&](int64_t part) { return g.reshape(g.slice(joined, 1, 48 * part, 48), {2, 75, 3, 16}); };
               Value attended = g.attention(heads(0), heads(1), heads(2), {.scale = 0.1, .ahead = 0}).getResult();
               g.output(layer(g, g.reshape(attended, {-1, 48}), 32, true));
             }};
  expectedKernel = {"attention+quantize_rows"};
  check(block, {.fuse = FuseMode::All}, "hopper");
  expectedKernel = {"attention_grad", "quantize_rows", "column_sum"};
  check(block, {.fuse = FuseMode::All, .tuning = {"score_grad_bytes=1"}},
        GetParam() == Target::Coopmat2 ? "" : "generic");
}

TEST_P(Int8Test, PassesOnWhatIsNotFinite) {
  Example example = Graph::build(context, [](Graph &g) {
    Elements rows(6 * 32, 1.0);
    rows[0] = NAN;
    rows[32 + 7] = INFINITY;
    std::fill_n(rows.begin() + 64, 32, 0.0);
    g.output(layer(g, g.floatsOf({6, 32}, rows), 32, true));
  });
  Contents results;
  Status status = run(example, {}, "", results);
  ASSERT_TRUE(status.ok()) << status.message();
  for (auto [index, value] : llvm::enumerate(results.at("output0"))) {
    size_t row = index / 32;
    EXPECT_EQ(std::isfinite(value), row >= 2) << index;
    EXPECT_EQ(value == 0, row == 2) << index;
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Int8Test, ::testing::ValuesIn(kAllTargets), nameOfTarget);

TEST(Int8, CompilesForEveryTarget) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  auto plan = DeviceRun::compile(Graph::build(context, blockWithAdapter), {.int8Products = true});
  ASSERT_TRUE(plan.ok()) << plan.status().message();
  for (const plan::Program *program : *(*plan)->table().programs())
    EXPECT_TRUE(hasInt8Products(*program)) << program->target()->str();
}

/// Rounding to a 127th of a peak of about three deviations gives each operand an error of 0.7%.
TEST(Int8, StaysNearTheExactProduct) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, oneLayer(24, 64, 256, true).body);
  Contents contents = startingContents(example);
  double error = distanceOverLength(interpretInt8(example, contents).at("output0"),
                                    interpret(*withTraining(example), contents).at("output0"));
  EXPECT_GT(error, 0.004);
  EXPECT_LT(error, 0.012);
}

/// Unrotated, the outlier would set a step of 100 / 127, and leave the other elements an error of 40%.
TEST(Int8, TheRotationSpreadsAnOutlier) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, [](Graph &g) {
    Elements outlier(256), withoutOutlier(256, 1.0);
    outlier[3] = 100;
    withoutOutlier[3] = 0;
    Value x = g.add(g.floats({24, 256}), g.floatsOf({256}, outlier));
    Value weight = g.mul(g.weight({64, 256}), g.weightOf({256}, withoutOutlier));
    g.output(g.matmul(x, g.swapAxes(weight, 0, 1)));
  });
  Contents contents = startingContents(example);
  double error = distanceOverLength(interpretInt8(example, contents).at("output0"),
                                    interpret(*withTraining(example), contents).at("output0"));
  EXPECT_GT(error, 0.02);
  EXPECT_LT(error, 0.16);
}

} // namespace
} // namespace hlx::testing
