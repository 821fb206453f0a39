// The case table and random graphs on a device, against the interpreter.
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/System.h"
#include "test/kernels/Device.h"
#include "test/support/Cases.h"

namespace hlx::testing {
namespace {

struct Trial {
  Case item;
  Target target;
  FuseMode fuse;
};

std::ostream &operator<<(std::ostream &out, const Trial &trial) {
  const char *mode = trial.fuse == FuseMode::Auto ? "fused" : trial.fuse == FuseMode::All ? "forced" : "unfused";
  return out << trial.item.name << '_' << targetName(trial.target).str() << '_' << mode;
}

bool hasOp(const Case &item, llvm::function_ref<bool(Operation *)> isWanted) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, item.body);
  bool found = false;
  example.model.module->walk([&](Operation *op) { found |= isWanted(op); });
  return found;
}

/// Without a product, all targets and both kinds of fusion give the same kernels.
std::vector<Trial> trialsOf(const Cases &cases, ArrayRef<FuseMode> modes) {
  std::vector<Trial> trials;
  for (const Case &item : cases) {
    bool hasProduct = hasOp(item, llvm::IsaPred<MatmulOp, GroupedMatmulOp, AttentionOp>);
    bool hasChoices = hasProduct && hasOp(item, llvm::IsaPred<NormOp, UnaryOp>);
    for (Target target : kAllTargets)
      for (FuseMode fuse : modes)
        if ((hasProduct || target == Target::Portable) && (hasChoices || fuse != FuseMode::All))
          trials.push_back({item, target, fuse});
  }
  return trials;
}

class KernelTest : public ::testing::TestWithParam<Trial> {
protected:
  /// A target that the device lacks is still compiled, which validates its SPIR-V and its barriers.
  Status check() {
    Target target = GetParam().target;
    HLX_ASSIGN(auto plan, DeviceRun::compile(example, {.targets = {target}, .backend = {.fuse = GetParam().fuse}}));
    if (!runsOnDevice(target))
      return {};
    std::vector<std::string> entries{step::kForwardEntry};
    if (example.trains())
      entries.emplace_back(step::kGradientsEntry);
    HLX_ASSIGN(DeviceRun device, DeviceRun::open(plan, target, entries));
    Contents contents = startingContents(example), results;
    HLX_TRY(device.set(contents));
    if (example.trains())
      HLX_TRY(device.run(step::kGradientsEntry, plan::Role::Gradient, results));
    HLX_TRY(device.run(step::kForwardEntry, {plan::Role::Output, plan::Role::State}, results));
    expectAgreement(results, interpret(*withTraining(example), contents), toleranceOf(target));
    return {};
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Example example = Graph::build(context, GetParam().item.body);
};

TEST_P(KernelTest, MatchesInterpreter) {
  Status status = check();
  EXPECT_TRUE(status.ok()) << status.message();
}

/// Tells a fault in precision or fusion from one in a shader, and is quick enough for many more random graphs.
using LoweringTest = KernelTest;

TEST_P(LoweringTest, KernelRegionsMatchInterpreter) {
  CompileOptions options{.loss = example.loss(), .targets = {GetParam().target}, .backend = {.fuse = GetParam().fuse}};
  Contents contents = startingContents(example), expected = interpret(*withTraining(example), contents);
  ASSERT_TRUE(succeeded(buildStep(*example.model.module, options)));
  FailureOr<std::vector<TargetBuild>> builds = lowerForTargets(*example.model.module, options);
  ASSERT_TRUE(succeeded(builds));
  expectAgreement(interpret(*builds->front().kernels, contents), expected, toleranceOf(GetParam().target));
}

auto valuesOf(const Cases &cases, ArrayRef<FuseMode> modes = {FuseMode::Auto, FuseMode::All, FuseMode::None}) {
  return ::testing::ValuesIn(trialsOf(cases, modes));
}

Cases seededCases() { return randomCases(0, std::stoi(environmentVariable("HLX_TEST_SEEDS").value_or("8"))); }

const ::testing::PrintToStringParamName kNamed;

INSTANTIATE_TEST_SUITE_P(Table, KernelTest, valuesOf(smallCases()), kNamed);
INSTANTIATE_TEST_SUITE_P(Random, KernelTest, valuesOf(seededCases()), kNamed);
INSTANTIATE_TEST_SUITE_P(Large, KernelTest, valuesOf(areTargetsChosen() ? largeCases() : Cases(), FuseMode::Auto),
                         kNamed);
INSTANTIATE_TEST_SUITE_P(Table, LoweringTest, valuesOf(smallCases()), kNamed);
INSTANTIATE_TEST_SUITE_P(Random, LoweringTest, valuesOf(randomCases(0, 100)), kNamed);

} // namespace
} // namespace hlx::testing
