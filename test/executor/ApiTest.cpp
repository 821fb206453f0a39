#include "runtime/plan/StepProtocol.h"
#include "test/executor/HandMadePlan.h"

#include <hlx.h>

#include <cmath>

namespace hlx::test {
namespace {

using plan::Role;

/// The loss is w times the weight of one label, and an update subtracts the learning rate from w. It reports
/// whether it may change the loss scale.
class ApiTest : public testing::Test {
protected:
  void SetUp() override { open(1); }

  void open(float initialLossScale) {
    TearDown();
    HandMadePlan made;
    made.program().initial_loss_scale = initialLossScale;
    made.table.loss = plan::Loss::CrossEntropy;
    ArenaRange settings = made.add(Role::Input, step::kSettings, {step::SettingCount});
    made.add(Role::Input, step::kLabels, {1, 3}, 0, ElementType::I64, ElementType::I32);
    made.lastTensor().index_limit = 4;
    ArenaRange w = made.add(Role::Parameter, "w", {1});
    made.store(floats({8}));
    ArenaRange loss = made.add(Role::Output, step::kLoss, {});
    made.dispatch(step::kGradientsEntry, joined("F(2)[0] = F(1)[0] * F(0)[", int(step::LabelWeight), "]"),
                  {settings, w, loss});
    made.dispatch(step::kUpdateEntry, joined("F(1)[0] -= F(0)[", int(step::LearningRate), "]"), {settings, w});
    made.dispatch(step::kUpdateEntry,
                  joined("F(1)[", int(step::NextLossScale), "] = F(0)[", int(step::DynamicScale), "]"),
                  {settings, made.add(Role::Output, step::kReport, {step::ReportSlotCount})});
    must(made.writer.write(folder / "plan.hlx", made.table));
    ASSERT_EQ(hlx_plan_open((folder / "plan.hlx").c_str(), &plan), HLX_OK) << hlx_last_error();
    ASSERT_EQ(hlx_session_open(plan, nullptr, &session), HLX_OK) << hlx_last_error();
  }

  void TearDown() override {
    hlx_plan_close(plan);
    hlx_session_close(session);
  }

  double weight() {
    double value = 0;
    EXPECT_EQ(hlx_session_get(session, HLX_PARAMETER, "w", HLX_F64, &value, 1), HLX_OK);
    return value;
  }

  static testing::AssertionResult isError(hlx_status status, hlx_status expected, std::string_view cause) {
    if (status != expected)
      return testing::AssertionFailure() << "the status is " << status;
    return failsWith(Status::error(hlx_last_error()), cause);
  }

  ScratchFolder folder;
  hlx_plan *plan = nullptr;
  hlx_session *session = nullptr;
  std::array<int16_t, 3> labels = {3, -100, 0};
};

TEST_F(ApiTest, DescribesTensorsAndDevices) {
  size_t count = 0;
  hlx_tensor_info info;
  ASSERT_EQ(hlx_plan_tensor_count(plan, &count), HLX_OK);
  EXPECT_EQ(count, 5U);
  ASSERT_EQ(hlx_plan_tensor_at(plan, 1, &info), HLX_OK);
  EXPECT_STREQ(info.name, "labels");
  EXPECT_TRUE(info.role == HLX_INPUT && info.type == HLX_I64 && info.element_count == 3);
  EXPECT_EQ(Shape(info.shape, info.shape + info.rank), (Shape{1, 3}));
  EXPECT_STREQ(hlx_session_target(session), "portable");

  ASSERT_EQ(hlx_device_count(&count), HLX_OK);
  bool isListed = false;
  for (size_t index = 0; index < count; ++index) {
    const char *name = nullptr;
    ASSERT_EQ(hlx_device_name(index, &name), HLX_OK);
    isListed |= std::string_view(name) == hlx_session_device_name(session);
  }
  EXPECT_TRUE(isListed);
}

TEST_F(ApiTest, TrainsSavesAndLoads) {
  float loss = 0;
  EXPECT_TRUE(isError(hlx_session_train_step(session, 1, &loss), HLX_FAILED, "set the input 'labels'"));
  ASSERT_EQ(hlx_session_set(session, HLX_INPUT, "labels", HLX_I16, labels.data(), 3), HLX_OK);
  ASSERT_EQ(hlx_session_train_step(session, 0.5, &loss), HLX_OK);
  EXPECT_EQ(loss, 4);
  EXPECT_EQ(weight(), 7.5);

  std::string path = folder / "weights.safetensors";
  ASSERT_EQ(hlx_session_save_weights(session, path.c_str()), HLX_OK);
  float infinite = INFINITY;
  ASSERT_EQ(hlx_session_set(session, HLX_PARAMETER, "w", HLX_F32, &infinite, 1), HLX_OK);
  EXPECT_TRUE(isError(hlx_session_train_step(session, 1, &loss), HLX_FAILED, "the loss is inf"));
  ASSERT_EQ(hlx_session_load_weights(session, path.c_str()), HLX_OK);
  EXPECT_EQ(weight(), 7.5);
}

TEST_F(ApiTest, TheLossScaleMovesOnlyOnTargetsThatScaleTheLoss) {
  for (float initialLossScale : {1.F, 1024.F}) {
    open(initialLossScale);
    ASSERT_EQ(hlx_session_set(session, HLX_INPUT, "labels", HLX_I16, labels.data(), 3), HLX_OK);
    ASSERT_EQ(hlx_session_train_step(session, 0.5, nullptr), HLX_OK) << hlx_last_error();
    std::array<float, step::ReportSlotCount> report{};
    ASSERT_EQ(hlx_session_get(session, HLX_OUTPUT, step::kReport, HLX_F32, report.data(), report.size()), HLX_OK);
    EXPECT_EQ(report[step::NextLossScale] != 0, initialLossScale > 1);
  }
}

TEST_F(ApiTest, TakesTheShorterOptionsOfTheFirstRelease) {
  hlx_session_options options = HLX_SESSION_OPTIONS_INIT;
  options.struct_size = offsetof(hlx_session_options, generates);
  options.generates = 1; // This plan cannot generate, so reading the field would fail.
  hlx_session *other = nullptr;
  EXPECT_EQ(hlx_session_open(plan, &options, &other), HLX_OK) << hlx_last_error();
  hlx_session_close(other);
}

TEST_F(ApiTest, ReturnsErrors) {
  hlx_plan *otherPlan = plan;
  EXPECT_TRUE(isError(hlx_plan_open((folder / "absent").c_str(), &otherPlan), HLX_FAILED, "No such file"));
  EXPECT_EQ(otherPlan, nullptr);
  EXPECT_TRUE(isError(hlx_session_run(nullptr, "forward"), HLX_INVALID_ARGUMENT, "`session` is null"));
  EXPECT_TRUE(isError(hlx_session_run(session, "forward"), HLX_FAILED, "no entry 'forward'"));
  auto set = [&](hlx_role role, hlx_type type, size_t count) {
    return hlx_session_set(session, role, "labels", type, labels.data(), count);
  };
  EXPECT_TRUE(isError(set(HLX_INPUT, HLX_I16, 2), HLX_INVALID_ARGUMENT, "has 3 elements, not 2"));
  EXPECT_TRUE(isError(set(HLX_INPUT, 99, 3), HLX_INVALID_ARGUMENT, "99 is not a type"));
  EXPECT_TRUE(isError(set(-1, HLX_I16, 3), HLX_INVALID_ARGUMENT, "-1 is not a role"));
  EXPECT_TRUE(isError(set(HLX_INPUT, HLX_U16, 3), HLX_FAILED, "out of range"));

  hlx_session *other = nullptr;
  hlx_session_options options = HLX_SESSION_OPTIONS_INIT;
  options.target = "coopmat";
  EXPECT_TRUE(isError(hlx_session_open(plan, &options, &other), HLX_FAILED, "no target 'coopmat'"));
  options.struct_size = 0;
  EXPECT_TRUE(isError(hlx_session_open(plan, &options, &other), HLX_INVALID_ARGUMENT, "HLX_SESSION_OPTIONS_INIT"));
}

} // namespace
} // namespace hlx::test
