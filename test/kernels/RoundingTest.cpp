// A cast to 16 bits must round to the nearest value. Truncation stays within the tolerance of a single element, but
// shrinks every tensor a little, and that adds up over a model's layers.
#include "runtime/plan/StepProtocol.h"
#include "test/kernels/Device.h"

#include <numeric>

namespace hlx::testing {
namespace {

void block(Graph &g) {
  constexpr int64_t kTokens = 128, kHeads = 2, kDepth = 32, kWidth = kHeads * kDepth;
  Value input = g.weight({kTokens, 48});
  auto project = [&] {
    return g.reshape(g.matmul(input, g.weight({48, kWidth}, -0.25, 0.25)), {1, kTokens, kHeads, kDepth});
  };
  Value query = project(), key = project(), value = project();
  Value mixed = g.attention(query, key, value, {.scale = 0.25}).getResult();
  g.output(g.matmul(g.reshape(mixed, {kTokens, kWidth}), g.weight({kWidth, 56})));
}

/// The factor by which `expected` best fits `actual`.
double gain(const Elements &actual, const Elements &expected) {
  return std::inner_product(actual.begin(), actual.end(), expected.begin(), 0.0) /
         std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0);
}

Status checkGains(Target target, double lastPlace) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, block);
  Contents contents = startingContents(example), results;
  HLX_ASSIGN(auto plan, DeviceRun::compile(example, {.targets = {target}}));
  HLX_ASSIGN(DeviceRun device, DeviceRun::open(plan, target, {step::kGradientsEntry}));
  HLX_TRY(device.set(contents));
  HLX_TRY(device.run(step::kGradientsEntry, plan::Role::Gradient, results));
  Contents expected = interpret(*withTraining(example), contents);
  EXPECT_EQ(results.size(), 5U);
  // One truncation loses about a third of the last place.
  for (const auto &[name, gradient] : results)
    EXPECT_NEAR(gain(gradient, expected.at(name)), 1, lastPlace / 4) << name << " on " << targetName(target).str();
  return {};
}

using RoundingTest = TargetTest;

TEST_P(RoundingTest, GradientsAreNotBiased) {
  Status status = checkGains(GetParam(), usesF16(GetParam()) ? 0x1p-10 : 0x1p-7);
  EXPECT_TRUE(status.ok()) << status.message();
}

INSTANTIATE_TEST_SUITE_P(Targets, RoundingTest, ::testing::Values(Target::Coopmat, Target::Coopmat2), nameOfTarget);

} // namespace
} // namespace hlx::testing
