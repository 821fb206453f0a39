// No shader grows with the graph. KernelTest checks the numbers of the same cases at a smaller length.
#include "compiler/backend/fusion/ShaderLimits.h"
#include "test/kernels/Device.h"
#include "test/support/Cases.h"

namespace hlx::testing {
namespace {

using FlatCodeTest = ::testing::TestWithParam<Case>;

TEST_P(FlatCodeTest, ShadersStaySmall) {
  // The limits let a node have a few hundred branches, of some eighty words for each of four lanes.
  constexpr size_t kMaxSpirvWords = 64 << 10;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  auto plan = DeviceRun::compile(Graph::build(context, GetParam().body), {.targets = {Target::Portable}});
  ASSERT_TRUE(plan.ok()) << plan.status().message();
  const plan::Program &program = *(*plan)->table().programs()->Get(0);
  for (const plan::Module *module : *program.modules())
    EXPECT_LE(module->spirv()->size(), kMaxSpirvWords);
  for (const plan::Entry *entry : *program.entries())
    for (const plan::Dispatch *dispatch : *entry->dispatches())
      EXPECT_LE(dispatch->bindings()->size(), kMaxKernelInputs + kMaxKernelNodes);
}

INSTANTIATE_TEST_SUITE_P(Long, FlatCodeTest, ::testing::ValuesIn(longCases(600)), ::testing::PrintToStringParamName());

} // namespace
} // namespace hlx::testing
