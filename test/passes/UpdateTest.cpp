// The `gradients` and `update` entries against PyTorch's formulas, written out for one element at a time.
#include "runtime/plan/StepProtocol.h"
#include "test/support/Reference.h"

#include <cmath>

namespace hlx::testing {
namespace {

constexpr double kRate = 0.1, kBeta1 = 0.9, kBeta2 = 0.99, kEpsilon = 1e-3, kDecay = 0.2, kScale = 1024;
const std::string kMatrix = "parameter0", kVector = "parameter1", kUnused = "parameter2";

class UpdateTest : public ::testing::Test {
protected:
  UpdateTest() {
    settings[step::LearningRate] = kRate;
    settings[step::OneMinusBeta1] = 1 - kBeta1;
    settings[step::OneMinusBeta2] = 1 - kBeta2;
    settings[step::Epsilon] = kEpsilon;
    settings[step::WeightDecay] = kDecay;
    settings[step::BatchWeight] = 1;
    interpreter.set(step::kOptimizer, {0, kScale, 0, 0});
  }

  void run(const char *entry) {
    interpreter.set(step::kSettings, settings);
    interpreter.run(entry);
  }

  Elements gradientOf(const std::string &name) { return interpreter.get(step::kGradientPrefix + name); }

  /// `change(weight, gradient, decay, step, moments)` moves one element.
  void expectSteps(llvm::function_ref<void(double &, double, double, int, std::array<double, 2> &)> change) {
    Contents weights = example.contents;
    std::map<std::pair<std::string, size_t>, std::array<double, 2>> moments;
    for (int count = 1; count <= 3; ++count) {
      run(step::kGradientsEntry);
      double squares = 0;
      for (const std::string &name : {kMatrix, kVector})
        for (double scaled : gradientOf(name))
          squares += std::pow(scaled / kScale, 2);
      double norm = std::sqrt(squares), limit = settings[step::ClipNorm];
      ASSERT_GT(norm, limit);
      double factor = (limit > 0 ? limit / (norm + 1e-6) : 1) / kScale;

      run(step::kUpdateEntry);
      EXPECT_TRUE(agree(interpreter.get(step::kReport), {norm, 0, kScale, 0}, 1e-12));
      for (const std::string &name : {kMatrix, kVector, kUnused}) {
        for (auto [index, scaled] : llvm::enumerate(gradientOf(name)))
          change(weights[name][index], scaled * factor, name == kMatrix ? kDecay : 0, count, moments[{name, index}]);
        EXPECT_TRUE(agree(interpreter.get(name), weights[name], 1e-9)) << name << " at step " << count;
      }
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Example example = Graph::build(context, [](Graph &g) {
    Value matrix = g.weight({3, 5}), vector = g.weight({1, 5});
    g.weight({2});
    g.output(g.unary(UnaryKind::Tanh, g.add(g.matmul(g.floats({4, 3}), matrix), vector)));
  });
  mlir::OwningOpRef<ModuleOp> module = withTraining(example);
  Interpreter interpreter = startInterpreter(*module, example.contents);
  Elements settings = Elements(step::SettingCount);
};

TEST_F(UpdateTest, AdamWWithClipping) {
  settings[step::ClipNorm] = 0.05;
  expectSteps([](double &weight, double gradient, double decay, int count, std::array<double, 2> &moments) {
    moments = {kBeta1 * moments[0] + (1 - kBeta1) * gradient, kBeta2 * moments[1] + (1 - kBeta2) * gradient * gradient};
    double first = moments[0] / (1 - std::pow(kBeta1, count)), second = moments[1] / (1 - std::pow(kBeta2, count));
    weight = weight * (1 - kRate * decay) - kRate * first / (std::sqrt(second) + kEpsilon);
  });
}

TEST_F(UpdateTest, SgdWithMomentum) {
  settings[step::UseSgd] = 1;
  expectSteps([](double &weight, double gradient, double decay, int /*count*/, std::array<double, 2> &moments) {
    moments[0] = kBeta1 * moments[0] + gradient + decay * weight;
    weight -= kRate * moments[0];
  });
}

TEST_F(UpdateTest, GradientsOverwriteOrAccumulate) {
  for (const std::string &name : {kMatrix, kUnused})
    interpreter.set(step::kGradientPrefix + name, Elements(gradientOf(name).size(), std::nan("")));
  run(step::kGradientsEntry);
  Elements doubled = gradientOf(kMatrix);
  for (double &value : doubled)
    value *= 2;
  settings[step::Accumulate] = 1;
  run(step::kGradientsEntry);
  EXPECT_EQ(gradientOf(kMatrix), doubled);
  EXPECT_EQ(gradientOf(kUnused), Elements(2));
}

TEST_F(UpdateTest, OverflowSkipsTheStepAndHalvesTheScale) {
  settings[step::DynamicScale] = 1;
  for (double bad : {HUGE_VAL, std::nan("")}) {
    interpreter.set(step::kOptimizer, {7, kScale, 12, 0});
    run(step::kGradientsEntry);
    interpreter.set(step::kGradientPrefix + kUnused, {0, bad});
    run(step::kUpdateEntry);
    EXPECT_TRUE(agree(interpreter.get(step::kReport), {bad, 1, kScale / 2, 0}, 0));
    EXPECT_EQ(interpreter.get(step::kOptimizer), (Elements{7, kScale / 2, 0, 0}));
    EXPECT_EQ(interpreter.get(kMatrix), example.contents[kMatrix]);
    EXPECT_EQ(interpreter.get(step::kSecondMomentPrefix + kMatrix), Elements(15));
  }
}

TEST_F(UpdateTest, OnlyADynamicScaleGrows) {
  for (double isDynamic : {0, 1}) {
    settings[step::DynamicScale] = isDynamic;
    interpreter.set(step::kOptimizer, {5, kScale, 1998, 0});
    run(step::kUpdateEntry);
    EXPECT_EQ(interpreter.get(step::kOptimizer), (Elements{6, kScale, 1999, 0}));
    run(step::kUpdateEntry);
    EXPECT_EQ(interpreter.get(step::kOptimizer), (Elements{7, kScale * (1 + isDynamic), 0, 0}));
  }
}

} // namespace
} // namespace hlx::testing
