#include "runtime/executor/Selection.h"

#include "runtime/executor/TunedVariants.h"
#include "test/executor/HandMadePlan.h"

namespace hlx::test {
namespace {

using plan::Feature;

DeviceInfo deviceOf(DeviceKind kind, Feature features = Feature::ANY) {
  return {.name = kindName(kind),
          .kind = kind,
          .features = features,
          .f16Matrices = {{8, 16, 16}},
          .emulatesMatrices = kind == DeviceKind::Cpu,
          .minSubgroupSize = 8,
          .maxSubgroupSize = 32,
          .canPinSubgroups = true,
          .maxSharedBytes = 32768,
          .maxWorkgroupSize = 256,
          .maxGrid = {65535, 65535, 65535}};
}

class SelectionTest : public testing::Test {
protected:
  SelectionTest() {
    made.dispatch("forward", "F(0)[i] = 1", {made.add(plan::Role::Output, "y", {1})});
    auto &programs = made.table.programs;
    coopmat = programs.insert(programs.begin(), std::make_unique<plan::ProgramT>(made.program()))->get();
    coopmat->target = "coopmat";
    coopmat->features = Feature::CooperativeMatrix | Feature::Float16;
    coopmat->matrix_shapes = {{16, 16, 16, 32}, {8, 16, 16, 64}, {8, 16, 16, 16}};
  }

  /// "DEVICE TARGET MATRIX_SHAPE", or the failure.
  std::string choose(std::vector<DeviceInfo> devices, const SessionOptions &options = {}) {
    for (uint32_t index = 0; index < devices.size(); ++index)
      devices[index].index = index;
    std::shared_ptr<const PlanFile> plan = made.finish();
    Result<Selection> chosen = Selection::choose(plan->table(), devices, options);
    return chosen.ok() ? joined(chosen->device.index, " ", chosen->program->target()->str(), " ", chosen->matrixShape)
                       : chosen.status().message();
  }

  HandMadePlan made;
  plan::ProgramT *coopmat;
  DeviceInfo cpu = deviceOf(DeviceKind::Cpu), gpu = deviceOf(DeviceKind::Discrete);
};

TEST_F(SelectionTest, PrefersADiscreteGpuAndSpreadsRanks) {
  std::vector devices = {cpu, deviceOf(DeviceKind::Integrated), gpu, gpu};
  EXPECT_EQ(choose(devices), "2 coopmat 2");
  EXPECT_EQ(choose(devices, {.localRank = 3}), "3 coopmat 2");
  EXPECT_EQ(choose(devices, {.device = 1, .target = "portable"}), "1 portable -1");
  EXPECT_TRUE(choose(devices, {.device = 4}).starts_with("there is no device 4"));
}

TEST_F(SelectionTest, TakesPortableOnACpuUnlessToldOrLeftNoChoice) {
  EXPECT_EQ(choose({cpu}), "0 portable -1");
  EXPECT_EQ(choose({cpu}, {.target = "coopmat"}), "0 coopmat 2");
  made.table.programs.pop_back();
  EXPECT_EQ(choose({cpu}), "0 coopmat 2");
  EXPECT_EQ(choose({cpu}, {.target = "portable"}), "the plan has no target 'portable'; it was compiled for coopmat");
}

TEST_F(SelectionTest, TakesPortableWhereAGpuEmulatesMatrices) {
  gpu.emulatesMatrices = true;
  EXPECT_EQ(choose({gpu}), "0 portable -1");
  EXPECT_EQ(choose({gpu}, {.target = "coopmat"}), "0 coopmat 2");
}

TEST_F(SelectionTest, RunsTheVariantOfTheProfileOrTheTunedOne) {
  made.table.programs.erase(made.table.programs.begin());
  made.program().profiles = {"hopper", "rdna3", "arc_b"};
  auto &dispatches = made.program().entries[0]->dispatches;
  plan::Binding y = dispatches[0]->bindings[0];
  dispatches[0]->variants.push_back(
      std::move(made.dispatch("forward", "F(0)[i] = 2", {ArenaRange::of(y)}).variants[0]));
  dispatches[0]->variants.back()->profiles = 0b010;
  dispatches.pop_back();
  for (auto [profile, result] : {std::pair("", 1), {"rdna3", 2}, {"arc_b", 1}}) {
    Session session = must(made.open({.debug = DebugOptions{.profile = profile}}));
    must(session.run("forward"));
    EXPECT_EQ(floatsOf(session, plan::Role::Output, "y")[0], result) << profile;
  }
  EXPECT_TRUE(failsWith(made.open({.debug = DebugOptions{.profile = "abacus"}}).status(), "HLX_PROFILE is 'abacus'"));

  // A tuned choice goes before the device's own profile.
  std::shared_ptr<const PlanFile> plan = made.finish();
  Selection selection = must(Selection::choose(plan->table(), must(listDevices()), {}));
  uint64_t kernel = kernelKeyOf(*findEntry(*selection.program, "forward")->dispatches()->Get(0));
  must(saveTunedVariants(selection, {{kernel, 1}}));
  Result<Session> tuned = made.open({});
  must(saveTunedVariants(selection, {}));
  ASSERT_TRUE(tuned.ok());
  must(tuned->run("forward"));
  EXPECT_EQ(floatsOf(*tuned, plan::Role::Output, "y")[0], 2);
  EXPECT_TRUE(tuned->describe().ends_with("--autotune chose"));
}

TEST_F(SelectionTest, ChecksEveryRequirement) {
  auto expectRefused = [&](const DeviceInfo &device, std::string_view reason) {
    EXPECT_EQ(choose({device}), "0 portable -1");
    EXPECT_TRUE(failsWith(Status::error(choose({device, cpu}, {.target = "coopmat"})), reason));
  };
  expectRefused(deviceOf(DeviceKind::Discrete, Feature::Float16), "lacks CooperativeMatrix");
  DeviceInfo unpinnable = gpu;
  unpinnable.canPinSubgroups = false;
  expectRefused(unpinnable, "none of its matrix shapes");
  coopmat->entries[0]->dispatches[0]->variants[0]->grid[1] = 65536;
  expectRefused(gpu, "limit on workgroups");
  coopmat->features |= Feature::BFloat16;
  expectRefused(gpu, "none of its matrix shapes");
  coopmat->max_workgroup_size = 512;
  expectRefused(gpu, "workgroups of 512");
  coopmat->max_shared_bytes = 49152;
  expectRefused(gpu, "49152 bytes of shared memory");
}

TEST_F(SelectionTest, DoesNotHideAnUnusableGpuBehindACpu) {
  gpu.obstacle = "too old";
  EXPECT_EQ(choose({cpu, gpu}), "discrete (device 1) cannot run the plan: too old; --device picks another device");
}

TEST_F(SelectionTest, RunsTheFirstVariantWithinTheGridLimit) {
  made.table.programs.erase(made.table.programs.begin());
  auto &dispatches = made.program().entries[0]->dispatches;
  plan::Binding y = dispatches[0]->bindings[0];
  dispatches[0]->variants[0]->grid[0] = 5;
  dispatches[0]->variants.push_back(
      std::move(made.dispatch("forward", "F(0)[i] = 2", {ArenaRange::of(y)}).variants[0]));
  dispatches.pop_back();
  for (uint64_t limit : {5, 4}) {
    Session session = must(made.open({.debug = DebugOptions{.maxGrid = limit}}));
    must(session.run("forward"));
    EXPECT_EQ(floatsOf(session, plan::Role::Output, "y")[0], limit == 5 ? 1 : 2);
  }
}

} // namespace
} // namespace hlx::test
