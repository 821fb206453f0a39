// The comparison that all kernel tests rely on must notice a wrong kernel, however small its results are.
#include "runtime/plan/StepProtocol.h"
#include "test/kernels/Device.h"

namespace hlx::testing {
namespace {

/// The product's epilogue will subtract its bias.
void bend(ModuleOp module) {
  module.walk([](BinaryOp op) {
    if (op.getKind() == BinaryKind::Add)
      op.setKind(BinaryKind::Sub);
  });
}

/// Whether a layer whose results are near `scale` agrees with the interpreter.
Result<bool> layerAgrees(Target target, double scale, bool isBent) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, [&](Graph &g) {
    Value input = g.floats({9, 7}), product = g.matmul(input, g.floats({7, 24}));
    g.output(g.mul(g.add(product, g.floats({24})), scale));
  });
  Contents expected = interpret(*example.model.module, example.contents);
  if (isBent)
    bend(*example.model.module);
  HLX_ASSIGN(auto plan, DeviceRun::compile(example, {.targets = {target}}));
  HLX_ASSIGN(DeviceRun device, DeviceRun::open(plan, target, {step::kForwardEntry}));
  Contents results;
  HLX_TRY(device.set(example.contents));
  HLX_TRY(device.run(step::kForwardEntry, plan::Role::Output, results));
  return bool(agree(results["output0"], expected["output0"], toleranceOf(target)));
}

using BentKernelTest = TargetTest;

TEST_P(BentKernelTest, FailsAtEveryScale) {
  for (double scale : {1.0, 1e-4, 1e-8})
    for (bool isBent : {false, true}) {
      Result<bool> agrees = layerAgrees(GetParam(), scale, isBent);
      ASSERT_TRUE(agrees.ok()) << agrees.status().message();
      EXPECT_EQ(*agrees, !isBent) << "at a scale of " << scale;
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, BentKernelTest, ::testing::ValuesIn(kAllTargets), nameOfTarget);

} // namespace
} // namespace hlx::testing
