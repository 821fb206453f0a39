#include "compiler/transforms/chunk/ChunkRecurrences.h"
#include "compiler/transforms/decompose/Decompose.h"
#include "test/support/Reference.h"

namespace hlx::testing {
namespace {

using DeltaRuleTest = ::testing::TestWithParam<int64_t>;

TEST_P(DeltaRuleTest, ChunksHaveTheResultsAndGradientsOfTheRecurrence) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  auto body = [tokens = GetParam()](Graph &g) {
    Value query = g.weight({2, 2, tokens, 3}), key = g.weight({2, 2, tokens, 3}, -0.5, 0.5),
          value = g.weight({2, 2, tokens, 5});
    Value logDecay = g.weight({2, 2, tokens, 1}, -0.1, 0), rate = g.weight({2, 2, tokens, 1}, 0, 1);
    g.output(g.make<DeltaRuleOp>(value.getType(), query, key, value, logDecay, rate));
  };
  Example whole = Graph::build(context, body), stepwise = Graph::build(context, body),
          chunked = Graph::build(context, body);
  decompose(*stepwise.model.module);
  chunkRecurrences(*chunked.model.module);
  Contents contents = startingContents(whole), expected = interpret(*withTraining(stepwise), contents);
  expectAgreement(interpret(*withTraining(chunked), contents), expected, kConstantRounding);
  expectAgreement(expected, interpret(*whole.model.module, contents), kConstantRounding);
}

INSTANTIATE_TEST_SUITE_P(Lengths, DeltaRuleTest, ::testing::Values(1, 7, 64, 131));

} // namespace
} // namespace hlx::testing
