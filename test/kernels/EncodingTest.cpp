// The decoders of encodings.glsl against those of the host, alone and inside products.
#include "compiler/weights/EncodeWeights.h"
#include "compiler/weights/StoredValues.h"
#include "runtime/plan/StepProtocol.h"
#include "test/kernels/Device.h"

#include <cmath>

namespace hlx::testing {
namespace {

constexpr int64_t kRows = 21, kColumns = 256;
/// The first weight that a graph makes.
constexpr const char *kWeight = "parameter0";

float largestOf(std::span<const float> values) {
  float largest = 0;
  for (float value : values)
    largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : INFINITY;
  return largest;
}

/// Random bits, which reach every field and subnormal scales. Blocks with values above one are drawn again.
HostTensor randomWeight(ElementType type, int64_t rows) {
  auto length = int64_t(blockLength(type));
  std::mt19937 engine;
  std::vector<uint8_t> bytes, block(storedBytes(type, length));
  while (bytes.size() < storedBytes(type, rows * kColumns)) {
    llvm::for_each(block, [&](uint8_t &byte) { byte = engine(); });
    float largest = largestOf(HostTensor{type, {length}, SharedBytes::adopt(block)}.toFloats());
    if (largest <= 1 && largest > 1e-30F)
      llvm::append_range(bytes, block);
  }
  return {type, {rows, kColumns}, SharedBytes::adopt(std::move(bytes))};
}

using EncodingTrial = std::tuple<std::string, Target>;

class EncodingTest : public ::testing::TestWithParam<EncodingTrial> {
protected:
  void SetUp() override {
    if (!runsOnDevice(target))
      GTEST_SKIP() << "the device lacks the target";
  }

  /// `body` gets the encoded weight. Fills `results` and `expected`.
  Status run(llvm::function_ref<void(Graph &, Value)> body, int64_t rows = kRows, CompileOptions options = {}) {
    Example example = Graph::build(context, [&](Graph &g) { body(g, g.weight({rows, kColumns})); });
    const HostTensor &stored = example.model.weights[kWeight] = randomWeight(encoding.storedType, rows);
    std::vector<float> values = stored.toFloats();
    example.contents[kWeight].assign(values.begin(), values.end());
    example.model.module->lookupSymbol<BufferOp>(kWeight).setRole(Role::Frozen);
    Contents contents = startingContents(example);
    expected = interpret(*withTraining(example), contents);
    contents.erase(kWeight);

    markSources(example.model);
    EXPECT_TRUE(succeeded(encodeWeights(*example.model.module, {&encoding, true})));
    options.targets = {target};
    HLX_ASSIGN(auto plan, DeviceRun::compile(example, options));
    std::vector<std::string> entries{step::kForwardEntry};
    if (example.trains())
      entries.emplace_back(step::kGradientsEntry);
    HLX_ASSIGN(DeviceRun device, DeviceRun::open(plan, target, entries));
    HLX_TRY(device.set(contents));
    if (example.trains())
      HLX_TRY(device.run(step::kGradientsEntry, plan::Role::Gradient, results));
    return device.run(step::kForwardEntry, plan::Role::Output, results);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  const WeightEncoding &encoding = *findEncoding(std::get<0>(GetParam()));
  Target target = std::get<1>(GetParam());
  Contents results, expected;
};

TEST_P(EncodingTest, DecodesEveryElement) {
  Status status = run([](Graph &g, Value weight) {
    Elements rows(llvm::seq<int>(kRows).begin(), llvm::seq<int>(kRows).end());
    g.output(g.takeRows(weight, g.intsOf({kRows}, rows)));
    g.output(g.swapAxes(weight, 0, 1));
  });
  ASSERT_TRUE(status.ok()) << status.message();
  const Elements &wanted = expected.at("output0");
  auto length = int64_t(blockLength(encoding.storedType));
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    // A fused multiply-add may round a block's value differently, by a bit of its largest.
    std::vector<float> block(wanted.begin() + i / length * length, wanted.begin() + (i / length + 1) * length);
    double tolerance = 0x1p-22 * largestOf(block);
    ASSERT_NEAR(results.at("output0")[i], wanted[i], tolerance) << i;
    ASSERT_NEAR(results.at("output1")[i % kColumns * kRows + i / kColumns], wanted[i], tolerance) << i;
  }
}

using EncodedProductTest = EncodingTest;

/// One row reads the blocks directly, a few decode them in the product's prologue, and many use a decoded copy.
TEST_P(EncodedProductTest, MatchesInterpreter) {
  Status status = run([](Graph &g, Value weight) {
    for (int64_t rows : {1, 9, 400})
      g.output(g.matmul(g.weight({rows, kColumns}), g.swapAxes(weight, 0, 1)));
  });
  ASSERT_TRUE(status.ok()) << status.message();
  expectAgreement(results, expected, toleranceOf(target));
}

using DecodedIntoFragmentsTest = EncodingTest;

/// The blocks lie along K for the forward product, and along N for its gradient.
TEST_P(DecodedIntoFragmentsTest, MatchesInterpreter) {
  auto layer = [](Graph &g, Value weight) { g.output(g.matmul(g.weight({40, kColumns}), g.swapAxes(weight, 0, 1))); };
  Status status = run(layer, kRows, {.backend = {.tuning = {"fragment_rows=1"}}});
  ASSERT_TRUE(status.ok()) << status.message();
  expectAgreement(results, expected, toleranceOf(target));
}

using EncodedInt8Test = EncodingTest;

/// The gradient's product rounds the weight by scales that were found when it was loaded.
TEST_P(EncodedInt8Test, StaysNearTheExactProducts) {
  auto layer = [](Graph &g, Value weight) {
    Value x = g.add(g.floats({24, kColumns}), g.weight({24, kColumns}));
    g.output(g.matmul(x, g.swapAxes(weight, 0, 1)));
  };
  Status status = run(layer, 75, {.int8Products = true});
  ASSERT_TRUE(status.ok()) << status.message();
  // Each operand is rounded by up to 1% of its largest element.
  expectAgreement(results, expected, 3e-2);
}

using DecodedInPartsTest = EncodingTest;

/// The forward entry has plain products, and the chunks of the loss have grouped ones.
TEST_P(DecodedInPartsTest, MatchesInterpreter) {
  constexpr int64_t kTokens = 400, kClasses = 1096;
  auto head = [](Graph &g, Value weight) {
    Value logits = g.matmul(g.weight({kTokens, kColumns}, -0.1, 0.1), g.swapAxes(weight, 0, 1));
    g.output(g.crossEntropy(logits, g.ints({kTokens}, -100, kClasses - 1)).getLosses());
  };
  Status status = run(head, kClasses, {.lossChunk = 384, .backend = {.tuning = {"decoded_bytes=262144"}}});
  ASSERT_TRUE(status.ok()) << status.message();
  expectAgreement(results, expected, toleranceOf(target));
}

std::vector<std::string> encodingsWithDecoders() {
  std::vector<std::string> names;
  for (const WeightEncoding &encoding : weightEncodings())
    if (encoding.storedType != ElementType::F32 && !encoding.hasChannelScales)
      names.emplace_back(encoding.name);
  return names;
}

std::string nameOfTrial(const ::testing::TestParamInfo<EncodingTrial> &info) {
  return std::get<0>(info.param) + "_" + targetName(std::get<1>(info.param)).str();
}

using ::testing::Combine;
using ::testing::Values;
using ::testing::ValuesIn;

INSTANTIATE_TEST_SUITE_P(All, EncodingTest, Combine(ValuesIn(encodingsWithDecoders()), Values(Target::Portable)),
                         nameOfTrial);
INSTANTIATE_TEST_SUITE_P(Some, DecodedIntoFragmentsTest,
                         Combine(Values("q4_0", "q4_k"), Values(Target::Coopmat, Target::Coopmat2)), nameOfTrial);
INSTANTIATE_TEST_SUITE_P(Some, EncodedInt8Test, Combine(Values("q4_k"), Values(Target::Portable, Target::Coopmat2)),
                         nameOfTrial);
INSTANTIATE_TEST_SUITE_P(Some, EncodedProductTest, Combine(Values("bf16", "q4_k", "q6_k"), ValuesIn(kAllTargets)),
                         nameOfTrial);
INSTANTIATE_TEST_SUITE_P(Some, DecodedInPartsTest, Combine(Values("q4_k"), ValuesIn(kDefaultTargets)), nameOfTrial);

} // namespace
} // namespace hlx::testing
