#include "runtime/device/Device.h"
#include "runtime/executor/InitialValues.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/tensor/Safetensors.h"
#include "test/executor/HandMadePlan.h"

#include <cmath>
#include <numeric>

namespace hlx::test {
namespace {

using plan::Role;
using Floats = std::vector<float>;

/// y = x * 2w, where `prepare` derives 2w.
HandMadePlan scalingPlan() {
  HandMadePlan made;
  ArenaRange x = made.add(Role::Input, "x", {3});
  ArenaRange w = made.add(Role::Parameter, "w", {3}, 1);
  made.store(floats({1, 2, 3}));
  ArenaRange doubled = made.reserve(1, 12), y = made.add(Role::Output, "y", {3}, 2);
  made.dispatch(step::kPrepareEntry, "F(1)[i] = 2 * F(0)[i]", {w, doubled});
  made.dispatch(step::kForwardEntry, "F(2)[i] = F(0)[i] * F(1)[i]", {x, doubled, y});
  return made;
}

Floats forward(Session &session) {
  must(session.set(Role::Input, "x", floats({1, 10, 100})));
  must(session.run(step::kForwardEntry));
  return floatsOf(session, Role::Output, "y");
}

TEST(Session, PreparesAgainAfterAWeightChanges) {
  Session session = must(scalingPlan().open());
  EXPECT_EQ(forward(session), (Floats{2, 40, 600}));
  must(session.set(Role::Parameter, "w", floats({9, 9, 9})));
  must(session.set(Role::Parameter, "w", floats({0, -1, 1})));
  EXPECT_EQ(forward(session), (Floats{0, -20, 200}));
  must(session.checkUnusedBytes());
}

TEST(Session, RefusesWhatThePlanDoesNotHave) {
  Session session = must(scalingPlan().open());
  EXPECT_TRUE(failsWith(session.run("update"), "no entry 'update'; it has prepare, forward"));
  EXPECT_TRUE(failsWith(session.get(Role::Input, "y"), "no input named 'y'"));
  EXPECT_TRUE(failsWith(session.set(Role::Input, "x", floats({1, 2})), "shape [2], but the plan needs [3]"));
  EXPECT_TRUE(failsWith(session.set(Role::Input, "x", HostTensor::fromInts({3}, std::array{1, 2, 3})), "type I32"));
}

TEST(Session, LoadsAndSavesWeights) {
  ScratchFolder folder;
  std::string path = folder / "weights.safetensors";
  HostTensor half = must(floats({4, 5, 6}).convertedTo(ElementType::BF16));
  must(writeSafetensors(path, {{{"w", half}, {"moment1.w", half}, {"$optimizer", half}}}));
  Session session = must(scalingPlan().open({.weightsFile = path}));
  EXPECT_EQ(forward(session), (Floats{8, 100, 1200}));

  must(writeSafetensors(path, {{{"w", floats({0, 0, 0})}, {"v", half}}}));
  EXPECT_TRUE(failsWith(session.loadWeights(path), "no weight named 'v'"));
  must(writeSafetensors(path, {{{"v", half}}}));
  EXPECT_TRUE(failsWith(session.loadWeights(path), "lacks the weight 'w'"));
  must(writeSafetensors(path, {{{"w", half}}, {{"hlx.checksum.w", "0123456789abcdef"}}}));
  EXPECT_TRUE(failsWith(session.loadWeights(path), "'w' does not match its checksum"));
  must(session.saveWeights(path));
  EXPECT_EQ(must(readSafetensors(path)).tensors.at("w").toFloats(), (Floats{4, 5, 6}));
}

TEST(Session, ConvertsIntegersAndChecksIndices) {
  HandMadePlan made;
  ArenaRange labels = made.add(Role::Input, step::kLabels, {2}, 0, ElementType::I64, ElementType::I32);
  made.lastTensor().index_limit = 5;
  ArenaRange mask = made.add(Role::Input, "mask", {2}, 0, ElementType::Bool);
  ArenaRange sum = made.add(Role::Output, "sum", {2}, 0, ElementType::I64, ElementType::I32);
  ArenaRange inverse = made.add(Role::Output, "inverse", {2}, 0, ElementType::Bool);
  made.dispatch("forward", "I(2)[i] = I(0)[i] + I(1)[i]", {labels, mask, sum});
  made.dispatch("forward", "I(1)[i] = 1 - I(0)[i]", {mask, inverse});
  Session session = must(made.open());
  auto setLabels = [&](int64_t first, int64_t second) {
    return session.set(Role::Input, step::kLabels,
                       {ElementType::I64, {2}, SharedBytes::adopt(std::vector{first, second})});
  };
  must(setLabels(4, -100));
  EXPECT_TRUE(failsWith(setLabels(0, 5), "holds 5 at element 1"));
  EXPECT_TRUE(failsWith(setLabels(-1, 0), "holds -1 at element 0"));
  EXPECT_TRUE(failsWith(setLabels(0, int64_t(1) << 32), "4294967296 does not fit I32"));
  must(session.set(Role::Input, "mask", {ElementType::Bool, {2}, SharedBytes::adopt(std::vector<uint8_t>{7, 0})}));
  must(session.run("forward"));
  EXPECT_EQ(must(session.get(Role::Output, "sum")).type, ElementType::I64);
  EXPECT_EQ(floatsOf(session, Role::Output, "sum"), (Floats{5, -100}));
  EXPECT_EQ(must(session.get(Role::Output, "inverse")).data.text(), std::string_view("\0\1", 2));
}

TEST(Session, NarrowsFrozenWeightsButReturnsThemWhole) {
  HandMadePlan made;
  ArenaRange w = made.add(Role::Frozen, "w", {2}, 0, ElementType::F32, ElementType::F16);
  made.store(floats({1.0001F, -2}));
  made.dispatch("forward", "F(1)[i] = unpackHalf2x16(I(0)[0])[i]", {w, made.add(Role::Output, "y", {2})});
  Session session = must(made.open());
  must(session.run("forward"));
  EXPECT_EQ(floatsOf(session, Role::Output, "y"), (Floats{1, -2}));
  EXPECT_EQ(floatsOf(session, Role::Frozen, "w"), (Floats{1.0001F, -2}));
  EXPECT_TRUE(failsWith(session.set(Role::Frozen, "w", floats({1, 70000})), "70000 does not fit F16"));
}

TEST(Session, QuantizesAWideValueForAnFp8Weight) {
  HandMadePlan made;
  std::string scaleName = joined("w", kScaleSuffix);
  made.add(Role::Frozen, "w", {2}, 0, ElementType::F8_E4M3);
  made.add(Role::Frozen, scaleName, {1});
  Session session = must(made.open());
  must(session.set(Role::Frozen, "w", floats({896, -2})));
  EXPECT_EQ(floatsOf(session, Role::Frozen, "w"), (Floats{448, -1}));
  EXPECT_EQ(floatsOf(session, Role::Frozen, scaleName), (Floats{2}));
}

TEST(Session, MovesTensorsLargerThanItsStagingBuffer) {
  HandMadePlan made;
  Floats values(9'000'001);
  std::iota(values.begin(), values.end(), 0.F);
  ArenaRange state = made.add(Role::State, "s", {int64_t(values.size())});
  made.dispatch("forward", "F(1)[0] = F(0)[9000000]", {state, made.add(Role::Output, "last", {})});
  Session session = must(made.open());
  must(session.set(Role::State, "s", floats(values)));
  must(session.run("forward"));
  EXPECT_EQ(floatsOf(session, Role::Output, "last"), Floats{9e6});
  EXPECT_TRUE(floatsOf(session, Role::State, "s") == values);
}

TEST(Session, PassesManyAddressesThroughATable) {
  HandMadePlan made;
  std::vector<ArenaRange> ranges;
  for (int index = 0; index < 20; ++index) {
    ranges.push_back(made.add(Role::Constant, joined("c", index), {1}, index % 3));
    made.store(floats({float(index)}));
  }
  for (const char *name : {"first", "second"}) {
    ranges.push_back(made.add(Role::Output, name, {}));
    size_t last = ranges.size() - 1;
    made.dispatch("forward",
                  joined("float sum = 0; for (int n = 0; n < ", last, "; ++n) sum += F(n)[0]; F(", last, ")[0] = sum"),
                  ranges);
  }
  Session session = must(made.open());
  must(session.run("forward"));
  EXPECT_EQ(floatsOf(session, Role::Output, "second"), Floats{380});
}

TEST(Session, AllocatesOnlyWhatItsEntriesTouch) {
  HandMadePlan made = scalingPlan();
  ArenaRange huge = made.add(Role::Optimizer, "moment1.w", {int64_t(1) << 40}, 3);
  made.dispatch("update", "F(1)[0] = F(0)[0]", {huge, made.reserve(2, 4)});
  Session session = must(made.open({.entries = {"forward"}}));
  EXPECT_LT(session.deviceBytes(), 1024U);
  EXPECT_TRUE(failsWith(session.run("update"), "not opened for the entry 'update'"));
  EXPECT_TRUE(failsWith(made.open(), "the plan needs 4.00 TiB"));
}

TEST(Session, CutsAnArenaToTheAllocationLimit) {
  HandMadePlan made;
  ArenaRange previous = made.add(Role::Input, "x", {1000});
  for (int index = 0; index < 4; ++index) {
    ArenaRange next = index < 3 ? made.reserve(0, 4000) : made.add(Role::Output, "y", {1000});
    made.dispatch("forward", "F(1)[i] = F(0)[i] + 1", {std::exchange(previous, next), next});
  }
  Session session = must(made.open({.debug = DebugOptions{.maxAllocation = 5000}}));
  EXPECT_EQ(session.deviceBytes(), 5 * 4000U);
  must(session.run("forward"));
  EXPECT_EQ(floatsOf(session, Role::Output, "y"), Floats(1000, 4));
  EXPECT_TRUE(failsWith(made.open({.debug = DebugOptions{.maxAllocation = 3000}}), "4000 bytes in one allocation"));
  EXPECT_TRUE(
      failsWith(made.open({.debug = DebugOptions{.maxMemory = 3000}}), "(3000 bytes) free\n  Activations take"));
}

TEST(Session, PoisonShowsStrayReadsAndWrites) {
  HandMadePlan made;
  ArenaRange unwritten = made.reserve(0, 8), y = made.add(Role::Output, "y", {2});
  made.dispatch("read", "F(1)[i] = F(0)[i]", {unwritten, y});
  made.dispatch("overrun", "F(0)[i + 1] = 0", {y});
  Session session = must(made.open());
  must(session.run("read"));
  EXPECT_TRUE(std::isnan(floatsOf(session, Role::Output, "y")[0]));
  must(session.checkUnusedBytes());
  must(session.run("overrun"));
  EXPECT_TRUE(failsWith(session.checkUnusedBytes(), joined("wrote byte ", y.end, " of arena 0")));
}

TEST(Session, FailsOnAValidationMessage) {
  HandMadePlan made = scalingPlan();
  // The shader's workgroup is then larger than the device allows. Nothing runs it.
  std::vector<uint32_t> &spirv = made.program().modules[0]->spirv;
  std::array<uint32_t, 3> workgroup = {64, 1, 1};
  std::ranges::search(spirv, workgroup).front() = 64 * 64;
  testing::internal::CaptureStderr();
  EXPECT_FALSE(made.open().ok());
  EXPECT_NE(testing::internal::GetCapturedStderr().find("Vulkan validation"), std::string::npos);
}

TEST(Session, ReportsALostDevice) {
  Session session = must(scalingPlan().open());
  std::shared_ptr<Device> device = must(Device::open(*must(Instance::get(true)), session.device().index));
  auto submit = std::exchange(device->vk.QueueSubmit,
                              [](VkQueue, uint32_t, const VkSubmitInfo *, VkFence) { return VK_ERROR_DEVICE_LOST; });
  EXPECT_TRUE(failsWith(session.run("forward"), "the device was lost"));
  device->vk.QueueSubmit = submit;
}

TEST(InitialValues, AreNormalAndKeyedBySeedAndName) {
  HandMadePlan made;
  for (const char *name : {"a", "b"}) {
    made.add(Role::Parameter, name, {200'001});
    made.lastTensor().initializer->mean = 1;
    made.lastTensor().initializer->stddev = 2;
  }
  std::shared_ptr<const PlanFile> plan = made.finish();
  auto draw = [&](const char *name, uint64_t seed) {
    return must(initialValue(*plan, *plan->findTensor(Role::Parameter, name), seed)).toFloats();
  };
  Floats values = draw("a", 1);
  EXPECT_TRUE(values == draw("a", 1));
  EXPECT_TRUE(values != draw("a", 2) && values != draw("b", 1));
  auto moment = [&](int power) {
    return std::accumulate(values.begin(), values.end(), 0.0,
                           [&](double sum, float value) { return sum + std::pow((value - 1) / 2, power); }) /
           double(values.size());
  };
  // About four standard errors each.
  EXPECT_NEAR(moment(1), 0, 0.01);
  EXPECT_NEAR(moment(2), 1, 0.013);
  EXPECT_NEAR(moment(4), 3, 0.09);
}

} // namespace
} // namespace hlx::test
