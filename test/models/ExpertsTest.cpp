#include "compiler/ir/ModuleEditor.h"
#include "compiler/models/layers/Routing.h"
#include "compiler/training/Training.h"
#include "runtime/plan/StepProtocol.h"
#include "test/models/support/Models.h"

#include "mlir/IR/Verifier.h"

#include <gtest/gtest.h>

namespace hlx::test {
namespace {

using namespace transformer;

constexpr int64_t kWidth = 5, kHidden = 3;

struct Case {
  int64_t tokens, experts, perToken;
  /// Added to the first expert's logits, and taken from the last one's.
  double favour;
};

/// Every expert on every token, weighed by a share that is zero for those not chosen.
Value mixDensely(Builder &b, Value tokens, const Routing &routing, ExpertBody body) {
  int64_t experts = shapeOf(routing.probabilities)[1];
  Value results = body(tokens, [&](Value rows, Value matrices) { return b.matmul(rows, b.swapAxes(matrices, 1, 2)); });
  Value isChosen = b.compare(Predicate::Eq, routing.choices, b.iota({experts, 1, 1}, 0));
  return b.sum(b.mul(results, b.sum(b.select(isChosen, routing.shares, 0.0), {2}, true)), {0});
}

/// The output and the gradients of one layer under a squared error.
std::vector<Elements> runLayer(const Case &size, decltype(mixExperts) mix) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<HlxDialect>();
  mlir::OwningOpRef<ModuleOp> module = ModuleOp::create(mlir::UnknownLoc::get(&context));
  {
    ModuleEditor editor(*module);
    Builder b(editor.addEntry(step::kForwardEntry));
    auto parameter = [&](StringRef name, ArrayRef<int64_t> shape) {
      return b.read(editor.addBuffer(Role::Parameter, name, RankedTensorType::get(shape, b.getF32Type())));
    };
    Elements favours(size.experts);
    favours.front() = size.favour;
    favours.back() = -size.favour;
    Value tokens = parameter("tokens", {size.tokens, kWidth});
    Value logits = b.add(b.matmul(tokens, parameter("router", {kWidth, size.experts})),
                         b.constant(b.getF32Type(), {size.experts}, favours));
    Routing routing = route(b, logits, {.count = size.experts, .perToken = size.perToken});
    Value output = mix(b, tokens, routing, [&](Value rows, ExpertProduct product) {
      Value hidden = b.unary(UnaryKind::Sigmoid, product(rows, parameter("up", {size.experts, kHidden, kWidth})));
      return product(hidden, parameter("down", {size.experts, kWidth, kHidden}));
    });
    b.write(editor.addBuffer(Role::Output, "output", typeOf(output)), output);
  }
  EXPECT_TRUE(succeeded(addTraining(*module, plan::Loss::MeanSquaredError)) && succeeded(mlir::verify(*module)));

  Interpreter interpreter(*module);
  setRandomWeights(*module, interpreter);
  Elements settings(step::SettingCount);
  settings[step::LabelWeight] = settings[step::BatchWeight] = 1;
  interpreter.set(step::kSettings, settings);
  interpreter.set(step::kOptimizer, {0, 1, 0, 0});
  interpreter.set(step::kLabels, normalValues(size.tokens * kWidth, 1, 7));
  interpreter.run(step::kGradientsEntry);
  interpreter.run(step::kForwardEntry);
  std::vector<Elements> results;
  for (const char *name : {"output", "grad.tokens", "grad.router", "grad.up", "grad.down"})
    results.push_back(interpreter.get(name));
  return results;
}

// One token takes the ungrouped form. A favour of 8 sends all tokens to one expert, and none to another.
constexpr Case kCases[] = {{1, 4, 2, 0}, {7, 4, 2, 0}, {300, 3, 2, 0}, {128, 4, 2, 8}, {129, 4, 2, 8}, {50, 3, 3, 0}};

TEST(Experts, MatchTheDenseReference) {
  for (const Case &size : kCases) {
    SCOPED_TRACE(joined(size.tokens, " tokens, favour ", size.favour));
    std::vector<Elements> grouped = runLayer(size, mixExperts), dense = runLayer(size, mixDensely);
    for (auto [actual, expected] : llvm::zip_equal(grouped, dense)) {
      EXPECT_GT(largestDifference(expected, Elements(expected.size())), 1e-8);
      EXPECT_LT(largestDifference(actual, expected), 1e-11);
    }
    if (size.favour > 0) {
      EXPECT_EQ(ArrayRef(grouped.back()).take_back(kWidth * kHidden).vec(), Elements(kWidth * kHidden));
    }
  }
}

TEST(Experts, BalanceLossGrowsWithTheImbalance) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<HlxDialect>();
  mlir::OwningOpRef<ModuleOp> module = ModuleOp::create(mlir::UnknownLoc::get(&context));
  Builder b(ModuleEditor(*module).addEntry("loss"));
  auto lossOf = [&](ArrayRef<double> probabilities) {
    Value logits = b.unary(UnaryKind::Log, b.constant(b.getF32Type(), {2, 2}, probabilities));
    BalanceLoss loss({.weight = 1}, 1);
    loss.add(b, route(b, logits, {.count = 2, .perToken = 1}));
    return ConstantEvaluator().evaluate(loss.total(b))->front();
  };
  EXPECT_NEAR(lossOf({0.9, 0.1, 0.3, 0.7}), 1, 1e-6);
  EXPECT_NEAR(lossOf({0.9, 0.1, 0.7, 0.3}), 2 * 0.8, 1e-6);
}

} // namespace
} // namespace hlx::test
