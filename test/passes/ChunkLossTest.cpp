#include "compiler/training/ChunkLoss.h"

#include "compiler/training/Recompute.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "mlir/IR/Verifier.h"
#include "test/support/Cases.h"
#include "test/support/Reference.h"

namespace hlx::testing {
namespace {

constexpr int64_t kChunkRows = 128;

/// Returns the most rows that a cross-entropy has afterwards.
int64_t expectSameResultsInChunks(llvm::function_ref<void(Graph &)> body) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Example example = Graph::build(context, body);
  mlir::OwningOpRef<ModuleOp> module = withTraining(example);
  Contents contents = startingContents(example), expected = interpret(*module, contents);
  sinkReshapes(*module);
  chunkLoss(*module, kChunkRows);
  recompute(*module);
  EXPECT_TRUE(succeeded(mlir::verify(*module)));
  expectAgreement(interpret(*module, contents), expected, kConstantRounding);
  int64_t rows = 0;
  module->walk([&](CrossEntropyOp op) { rows = std::max(rows, sizeOf(op.getLabels())); });
  return rows;
}

using ChunkLossTest = ::testing::TestWithParam<Case>;

TEST_P(ChunkLossTest, KeepsResults) { EXPECT_EQ(expectSameResultsInChunks(GetParam().body), kChunkRows); }

INSTANTIATE_TEST_SUITE_P(Heads, ChunkLossTest, ::testing::ValuesIn(lossCases()), ::testing::PrintToStringParamName());

CrossEntropyOp scoreRows(Graph &g, Value logits) { return g.crossEntropy(logits, g.ints({200}, -3, 8)); }

TEST(ChunkLoss, DeclinesWhenTheGradientNeedsTheWholeLoss) {
  auto rootOfSum = [](Graph &g) {
    Value losses = scoreRows(g, g.matmul(g.weight({200, 4}), g.weight({4, 9}))).getLosses();
    g.output(g.unary(UnaryKind::Sqrt, g.sumAll(losses)));
  };
  EXPECT_EQ(expectSameResultsInChunks(rootOfSum), 200);
}

TEST(ChunkLoss, DeclinesWhenRowsAreMixed) {
  auto centred = [](Graph &g) {
    Value logits = g.matmul(g.weight({200, 4}), g.weight({4, 9}));
    g.output(scoreRows(g, g.sub(logits, g.mean(logits, {0}, true))).getLosses());
  };
  EXPECT_EQ(expectSameResultsInChunks(centred), 200);
}

} // namespace
} // namespace hlx::testing
