// Whole training steps on a device, against the interpreter: accumulation, the optimizer, and the 16-bit copies of the
// weights that the next step reads.
#include "runtime/plan/StepProtocol.h"
#include "test/kernels/Device.h"

namespace hlx::testing {
namespace {

void layer(Graph &g) {
  Value hidden = g.matmul(g.floats({9, 7}), g.weight({7, 24}));
  g.output(g.unary(UnaryKind::Tanh, g.add(hidden, g.weight({24}))));
}

Status checkSteps(Target target) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, layer);
  Contents contents = startingContents(example), results;
  contents[step::kOptimizer][step::LossScale] = 16;
  Elements settings = contents[step::kSettings];
  // The large epsilon keeps Adam from magnifying the rounding of a gradient near zero.
  for (auto [slot, value] : {std::pair(step::LearningRate, 0.25),
                             {step::OneMinusBeta1, 0.125},
                             {step::OneMinusBeta2, 0.0625},
                             {step::Epsilon, 0.25},
                             {step::WeightDecay, 0.5},
                             {step::ClipNorm, 4.0}})
    settings[slot] = value;

  mlir::OwningOpRef<ModuleOp> module = withTraining(example);
  Interpreter interpreter = startInterpreter(*module, contents);
  HLX_ASSIGN(auto plan, DeviceRun::compile(example, {.targets = {target}}));
  HLX_ASSIGN(DeviceRun device, DeviceRun::open(plan, target, {step::kGradientsEntry, step::kUpdateEntry}));
  HLX_TRY(device.set(contents));
  for (int count = 0; count < 3; ++count)
    for (auto [entry, accumulates] :
         {std::pair(step::kGradientsEntry, 0), {step::kGradientsEntry, 1}, {step::kUpdateEntry, 0}}) {
      settings[step::Accumulate] = accumulates;
      HLX_TRY(device.set({{step::kSettings, settings}}));
      HLX_TRY(device.run(entry, {plan::Role::Parameter, plan::Role::Optimizer}, results));
      interpreter.set(step::kSettings, settings);
      interpreter.run(entry);
    }
  for (const auto &[name, values] : results)
    EXPECT_TRUE(agree(values, interpreter.get(name), toleranceOf(target)))
        << name << " on " << targetName(target).str();
  EXPECT_EQ(results[step::kOptimizer][step::AppliedSteps], 3);
  return {};
}

using StepTest = TargetTest;

TEST_P(StepTest, ThreeStepsMatchInterpreter) {
  Status status = checkSteps(GetParam());
  EXPECT_TRUE(status.ok()) << status.message();
}

INSTANTIATE_TEST_SUITE_P(Targets, StepTest, ::testing::ValuesIn(kAllTargets), nameOfTarget);

} // namespace
} // namespace hlx::testing
