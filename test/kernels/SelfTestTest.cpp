// The self-test passes as it is built, and turns a run away from a target whose kernels are bent.
#include "runtime/executor/SelfTest.h"
#include "compiler/driver/SelfTestModel.h"
#include "test/kernels/Device.h"

#include <filesystem>

namespace hlx::testing {
namespace {

/// As a driver might get it wrong: each product of matrices forgets the sums that it should add to.
void bendMatrixProducts(std::vector<uint32_t> &spirv) {
  constexpr uint32_t kHeaderWords = 5, kOpConstantComposite = 44, kOpCooperativeMatrixMulAdd = 4459;
  std::map<uint32_t, uint32_t> constantOfType;
  for (size_t at = kHeaderWords; at < spirv.size(); at += spirv[at] >> 16) {
    uint32_t opcode = spirv[at] & 0xffff;
    if (opcode == kOpConstantComposite)
      constantOfType[spirv[at + 1]] = spirv[at + 2];
    if (opcode == kOpCooperativeMatrixMulAdd && constantOfType.contains(spirv[at + 1]))
      spirv[at + 5] = constantOfType[spirv[at + 1]];
  }
}

/// A self-test whose `coopmat` is bent, and whose `portable` is sound.
Status writeBentSelfTest(const std::string &path) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Model model = buildSelfTestModel(context);
  PipelineRunner runner;
  auto builds = lowerForTargets(*model.module, {.targets = {Target::Coopmat, Target::Portable}}, runner);
  if (failed(builds) || failed(generateCode(*builds)))
    return Status::error("the self-test does not compile");
  for (const auto &module : builds->front().compiled.program.modules)
    bendMatrixProducts(module->spirv);
  HLX_ASSIGN(AssembledPlan plan, assemblePlan(model, plan::Loss::None, *builds));
  return plan.writer.write(path, plan.table);
}

Status checkBentTargetIsAvoided(const std::string &path) {
  HLX_TRY(writeBentSelfTest(path));
  HLX_ASSIGN(auto plan, PlanFile::open(path));
  HLX_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
  // So that even a CPU tries coopmat first.
  for (DeviceInfo &device : devices)
    device.emulatesMatrices = false;
  DebugOptions debug{.selfTestPlan = path};
  HLX_ASSIGN(Selection selection, chooseTested(plan->table(), devices, {}, debug));
  EXPECT_EQ(selection.program->target()->str(), "portable");
  EXPECT_TRUE(StringRef(selection.remarks).contains("failed the self-test in matmul,")) << selection.remarks;
  EXPECT_FALSE(StringRef(selection.remarks).contains("softmax")) << selection.remarks;

  Result<Selection> forced = chooseTested(plan->table(), devices, {.target = "coopmat"}, debug);
  EXPECT_TRUE(!forced.ok() && StringRef(forced.status().message()).contains("failed the self-test"));
  debug.skipsSelfTest = true;
  return chooseTested(plan->table(), devices, {.target = "coopmat"}, debug).status();
}

TEST(SelfTest, ABentTargetIsNotUsed) {
  if (!runsOnDevice(Target::Coopmat))
    GTEST_SKIP() << "the device does not run coopmat";
  // Outcomes are remembered in the cache, which must start empty.
  std::string folder = ::testing::TempDir() + "hlx-self-test-XXXXXX";
  ASSERT_TRUE(mkdtemp(folder.data()));
  setenv("HLX_CACHE_DIR", folder.c_str(), 1);
  Status status = checkBentTargetIsAvoided(folder + "/bent.hlx");
  EXPECT_TRUE(status.ok()) << status.message();
  unsetenv("HLX_CACHE_DIR");
  std::filesystem::remove_all(folder);
}

} // namespace
} // namespace hlx::testing
