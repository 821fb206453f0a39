// The interpreter is what everything else is held against, so here it meets values that were worked out elsewhere.
#include "test/support/Reference.h"

#include <cmath>

namespace hlx::testing {
namespace {

void expectValues(const Elements &expected, llvm::function_ref<Value(Graph &)> body) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, [&](Graph &g) { g.output(body(g)); });
  EXPECT_TRUE(agree(interpret(*example.model.module, example.contents)["output0"], expected, 1e-7));
}

TEST(InterpreterTest, IntegersWrapAndDivideTowardZero) {
  expectValues({INT32_MIN, -4}, [](Graph &g) { return g.add(g.intsOf({2}, {INT32_MAX, -5}), 1.0); });
  expectValues({-3, -3, 0}, [](Graph &g) { return g.div(g.intsOf({3}, {-7, 7, 7}), g.intsOf({3}, {2, -2, 0})); });
  expectValues({-1, 1, 0}, [](Graph &g) {
    return g.binary(BinaryKind::Rem, g.intsOf({3}, {-7, 7, 7}), g.intsOf({3}, {2, -2, 0}));
  });
}

TEST(InterpreterTest, Activations) {
  auto applied = [](UnaryKind kind) { return [kind](Graph &g) { return g.unary(kind, g.floatsOf({2}, {-1, 2})); }; };
  expectValues({-0.15865525, 1.95449974}, applied(UnaryKind::Gelu));
  expectValues({-0.15880801, 1.95459769}, applied(UnaryKind::GeluTanh));
  expectValues({-0.26894142, 1.76159416}, applied(UnaryKind::Silu));
  expectValues({-2, 0, 2}, [](Graph &g) { return g.unary(UnaryKind::Round, g.floatsOf({3}, {-1.5, 0.5, 2.5})); });
}

TEST(InterpreterTest, ViewsAndProducts) {
  auto counted = [](Graph &g) { return g.floatsOf({2, 3}, {1, 2, 3, 4, 5, 6}); };
  expectValues({1, 4, 2, 5, 3, 6}, [&](Graph &g) { return g.swapAxes(counted(g), 0, 1); });
  expectValues({3, 1, 6, 4}, [&](Graph &g) { return g.slice(counted(g), 1, 2, 2, -2); });
  expectValues({321, 654}, [&](Graph &g) { return g.matmul(counted(g), g.floatsOf({3, 1}, {1, 10, 100})); });
  expectValues({4, 5, 6, 0, 0, 0}, [&](Graph &g) { return g.takeRows(counted(g), g.intsOf({2}, {1, -1})); });
}

TEST(InterpreterTest, TopKPutsNanFirstAndTiesInOrder) {
  expectValues({2, 1, 3}, [](Graph &g) { return g.topK(g.floatsOf({5}, {1, 7, std::nan(""), 7, 7}), 3).second; });
}

TEST(InterpreterTest, AnExampleDrawsTheSameNumbersInAnyBatch) {
  auto drawn = [](Graph &g, double firstExample, int64_t examples) {
    return g.random(g.intsOf({4}, {1, 2, firstExample, 0}), {examples, 2}, 3);
  };
  expectValues({0.58348656, 0.17534590}, [&](Graph &g) { return drawn(g, 5, 1); });
  expectValues({0.58348656, 0.17534590}, [&](Graph &g) { return g.slice(drawn(g, 0, 8), 0, 5, 1); });
}

TEST(ConstantEvaluatorTest, GivesUpOnReadsAndLargeTensors) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Graph::build(context, [](Graph &g) {
    ConstantEvaluator constants(100);
    Value doubled = g.mul(g.iota({3}, 0), 2.0), large = g.sum(g.iota({101}, 0), {0});
    EXPECT_EQ(*constants.evaluate(doubled), (Elements{0, 2, 4}));
    EXPECT_EQ(constants.evaluate(g.add(doubled, g.ints({3}, 0, 1))), nullptr);
    EXPECT_EQ(constants.evaluate(large), nullptr);
    EXPECT_TRUE(constants.isConstant(large));
  });
}

} // namespace
} // namespace hlx::testing
