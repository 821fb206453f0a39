#include "runtime/plan/StepProtocol.h"
#include "runtime/train/bench/Benchmark.h"
#include "test/executor/HandMadePlan.h"

namespace hlx::test {
namespace {

using plan::Role;
using Floats = std::vector<float>;

/// Each run adds a, b and c to a running total, and reports it.
HandMadePlan summingPlan() {
  HandMadePlan made;
  ArenaRange a = made.add(Role::Input, "a", {1}), b = made.add(Role::Input, "b", {1});
  ArenaRange c = made.add(Role::Input, "c", {1}, 0, ElementType::I64, ElementType::I32);
  made.lastTensor().index_limit = 10;
  made.add(Role::Input, "unused", {2}, 3);
  ArenaRange total = made.add(Role::State, "total", {1}, 1);
  made.dispatch("add", "F(3)[0] += F(0)[0] + F(1)[0] + I(2)[0]", {a, b, c, total}).flops = 100;
  made.dispatch("report", "F(1)[0] = F(0)[0]", {total, made.add(Role::Output, step::kLoss, {}, 2)}).flops = 100;
  made.dispatch("report", "F(1)[0] = F(0)[0]", {total, made.add(Role::Output, "copy", {}, 2)}).flops = 100;
  return made;
}

TEST(Step, KeepsItsOwnInputsAndOutputsWhileOthersAreInFlight) {
  for (DebugOptions debug : {DebugOptions(), DebugOptions{.poison = true}, DebugOptions{.maxSubmission = 150}}) {
    Session session = must(summingPlan().open({.debug = debug}));
    must(session.set(Role::Input, "b", floats({100})));
    std::vector<Step> steps;
    for (int index = 0; index < 3; ++index) {
      // The upload of a and c must leave b, which lies between them.
      Step &step = steps.emplace_back(
          must(session.record({{"c", "a", "unused"}, {"add", "report"}, {"copy", step::kLoss, "total"}})));
      step.input<float>("a")[0] = 10.F * float(index);
      step.input<int32_t>("c")[0] = index;
      EXPECT_EQ(step.input<float>("unused").size(), 2U);
      EXPECT_EQ(step.submissionCount(), debug.maxSubmission ? 3U : 1U);
    }
    for (int round = 0; round < 2; ++round)
      for (Step &step : steps)
        must(step.submit());
    Floats expected = {433, 544, 666};
    for (size_t index = 0; index < steps.size(); ++index) {
      must(steps[index].wait());
      for (const char *name : {"copy", step::kLoss, "total"})
        EXPECT_EQ(steps[index].output<float>(name)[0], expected[index]);
    }
    must(session.checkUnusedBytes());
  }
}

TEST(Step, IsCutBetweenLevelsUnlessOneIsTooLong) {
  HandMadePlan made;
  for (int index = 0; index < 4; ++index) {
    plan::DispatchT &dispatch = made.dispatch("fill", "F(0)[i] = 1", {made.add(Role::Output, joined("y", index), {1})});
    dispatch.flops = 1000;
    dispatch.barrier = index != 2;
  }
  auto submissionsWith = [&](uint64_t limit) {
    Session session = must(made.open({.debug = DebugOptions{.maxSubmission = limit}}));
    return must(session.record({.entries = {"fill"}})).submissionCount();
  };
  // Two submissions would do, but only by cutting the middle level.
  EXPECT_EQ(submissionsWith(2500), 3U);
  EXPECT_EQ(submissionsWith(1500), 4U);
}

TEST(Step, RefusesAnIndexOutOfRangeBeforeItRuns) {
  Session session = must(summingPlan().open());
  Step step = must(session.record({{"a", "b", "c"}, {"add"}}));
  EXPECT_TRUE(step.input<float>("c").empty());
  step.input<int32_t>("c")[0] = 10;
  EXPECT_TRUE(failsWith(step.submit(), "input 'c' holds 10"));
  EXPECT_EQ(floatsOf(session, Role::State, "total"), Floats{0});
}

TEST(Step, OutlivesItsSession) {
  Step step = must(must(summingPlan().open()).record({{"a"}, {"add"}, {"total"}}));
  must(step.setInput("a", floats({3})));
  must(step.submit());
  must(step.wait());
  EXPECT_EQ(step.output<float>("total")[0], 3);
}

TEST(GradientBuckets, LeaveInTheOrderThatTheyFinishAndComeBack) {
  HandMadePlan made;
  ArenaRange late = made.add(Role::Gradient, "grad.late", {4}), early = made.add(Role::Gradient, "grad.early", {4});
  made.dispatch(step::kGradientsEntry, "F(0)[i] = 5", {late});
  made.dispatch(step::kGradientsEntry, "F(0)[i] = 1", {early}).barrier = false;
  made.dispatch(step::kGradientsEntry, "F(1)[i] += F(0)[i]", {early, late});
  made.dispatch(step::kUpdateEntry, "F(2)[i] = F(0)[i] + F(1)[i]",
                {early, late, made.add(Role::Output, "sum", {4}, 1)});
  Session session = must(made.open({.debug = DebugOptions()}));
  EXPECT_EQ(must(session.createGradientBuckets(1 << 20)).size(), 1U);

  GradientBuckets buckets = must(session.createGradientBuckets(16));
  ASSERT_EQ(buckets.size(), 2U);
  Step backward = must(session.record({.entries = {step::kGradientsEntry}, .downloadGradients = buckets}));
  Step update = must(session.record({.entries = {step::kUpdateEntry}, .outputs = {"sum"}, .uploadGradients = buckets}));
  must(backward.submit());
  for (size_t index = 0; index < 2; ++index) {
    must(backward.waitForBucket(index));
    EXPECT_EQ(Floats(buckets[index].begin(), buckets[index].end()), Floats(4, index ? 6 : 1));
    buckets[index][3] *= 10;
  }
  must(update.submit());
  must(update.wait());
  EXPECT_EQ(update.output<float>("sum")[0], 7);
  EXPECT_EQ(update.output<float>("sum")[3], 70);
}

TEST(Benchmark, RunsEveryStepAndGroupsEqualKernels) {
  Session session = must(summingPlan().open());
  Batch batch = bench::randomBatch(session, 0);
  batch.inputs["a"] = batch.inputs["b"] = floats({1});
  auto perStep = float(2 + batch.inputs.at("c").at(0));
  train::Trainer trainer = must(train::Trainer::create(session, {}));
  bench::Results results = must(bench::measure(trainer, batch, {.entries = {"add", "report"}, .seconds = 0}));
  ASSERT_EQ(results.firstLosses.size(), 9U);
  for (size_t index = 0; index < 9; ++index)
    EXPECT_EQ(results.firstLosses[index], perStep * float(index + 1));
  EXPECT_EQ(results.dispatches.size(), 3U);
  ASSERT_EQ(results.kernels.size(), 2U);
  EXPECT_EQ(std::max(results.kernels[0].flops, results.kernels[1].flops), 200);
}

} // namespace
} // namespace hlx::test
