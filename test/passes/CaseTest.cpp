// The case table in float64: gradient rules against finite differences, and each pass against its input.
#include "compiler/training/Recompute.h"
#include "compiler/transforms/decompose/Decompose.h"
#include "compiler/transforms/join/JoinProducts.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "mlir/IR/Verifier.h"
#include "runtime/plan/StepProtocol.h"
#include "test/support/Cases.h"
#include "test/support/Reference.h"

#include <cmath>

namespace hlx::testing {
namespace {

class CaseTest : public ::testing::TestWithParam<Case> {
protected:
  void expectSameResultsAfter(llvm::function_ref<void(ModuleOp)> pass) {
    Contents before = interpret(*module, contents);
    pass(*module);
    ASSERT_TRUE(succeeded(mlir::verify(*module)));
    expectAgreement(interpret(*module, contents), before, kConstantRounding);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Example example = Graph::build(context, GetParam().body);
  mlir::OwningOpRef<ModuleOp> module = withTraining(example);
  Contents contents = startingContents(example);
};

/// A wrong element changes the slope along almost every direction, so a few random directions test them all.
TEST_P(CaseTest, GradientsMatchFiniteDifferences) {
  if (GetParam().absorbsSmallSteps)
    GTEST_SKIP();
  constexpr double kStep = 1e-6;
  Contents results = interpret(*module, contents);
  Interpreter interpreter = startInterpreter(*module, contents);
  std::mt19937_64 engine;
  for (const auto &[name, tensor] : example.model.weights) {
    if (module->lookupSymbol<BufferOp>(name).getRole() == Role::Frozen)
      continue;
    const Elements &start = contents[name], &gradient = results[step::kGradientPrefix + name];
    ASSERT_EQ(gradient.size(), start.size());
    for (int trial = 0; trial < 2; ++trial) {
      Elements direction(start.size());
      double slope = 0, squares = 0;
      for (auto [along, derivative] : llvm::zip(direction, gradient)) {
        along = std::ldexp(double(int32_t(engine())), -31);
        slope += along * derivative;
        squares += derivative * derivative;
      }
      auto lossAt = [&](double distance) {
        Elements moved = start;
        for (auto [value, along] : llvm::zip(moved, direction))
          value += distance * along;
        interpreter.set(name, moved);
        interpreter.run(step::kEvaluateEntry);
        return interpreter.get(step::kLoss)[0];
      };
      // The rules' constants are f32, and the difference of two float64 losses is good to about 1e-8.
      EXPECT_NEAR(slope, (lossAt(kStep) - lossAt(-kStep)) / (2 * kStep), kConstantRounding * (1 + std::sqrt(squares)))
          << name;
    }
    interpreter.set(name, start);
  }
}

TEST_P(CaseTest, DecomposingKeepsResults) {
  expectSameResultsAfter(decompose);
  module->walk([](Operation *op) { EXPECT_FALSE(isComposite(op)); });
}

TEST_P(CaseTest, SimplifyingKeepsResults) {
  expectSameResultsAfter(sinkReshapes);
  module->walk([](Operation *op) {
    EXPECT_TRUE(isa<WriteOp>(op) || llvm::all_of(op->getOperands(), sizeOf)) << "an empty operand remains";
  });
}

TEST_P(CaseTest, JoiningProductsKeepsResults) {
  Contents before = interpret(*module, contents);
  sinkReshapes(*example.model.module);
  joinProducts(*example.model.module);
  expectAgreement(interpret(*withTraining(example), contents), before, kConstantRounding);
}

TEST_P(CaseTest, RecomputingKeepsResults) {
  simplify(*module);
  expectSameResultsAfter(recompute);
}

INSTANTIATE_TEST_SUITE_P(Table, CaseTest, ::testing::ValuesIn(smallCases()), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Random, CaseTest, ::testing::ValuesIn(randomCases(0, 200)),
                         ::testing::PrintToStringParamName());

} // namespace
} // namespace hlx::testing
