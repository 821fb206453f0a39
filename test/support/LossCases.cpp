// Output heads with cross-entropy, for the pass that runs them in chunks of 128 rows.
#include "test/support/Cases.h"

namespace hlx::testing {
namespace {

constexpr int64_t kWidth = 12, kClasses = 37;

/// Of every `period` rows, only the first has a label.
Value labels(Graph &g, int64_t rows, int64_t period) {
  Elements values(rows, -100);
  for (int64_t row = 0; row < rows; row += period)
    values[row] = double(row * 7 % kClasses);
  return g.intsOf({rows}, values);
}

Value plainLogits(Graph &g, int64_t rows) { return g.matmul(g.weight({rows, kWidth}), g.weight({kWidth, kClasses})); }

void score(Graph &g, Value logits, int64_t period) {
  g.output(g.crossEntropy(logits, labels(g, shapeOf(logits)[0], period)).getLosses());
}

void tiedCappedHead(Graph &g) {
  Value table = g.weight({kClasses, kWidth});
  Value hidden = g.takeRows(table, g.ints({300}, 0, kClasses - 1));
  Value logits = g.add(g.matmul(hidden, g.swapAxes(table, 0, 1)), g.weight({kClasses}));
  score(g, g.mul(g.unary(UnaryKind::Tanh, g.div(logits, 3.0)), 3.0), 2);
}

void adaptedHead(Graph &g) {
  Value hidden = g.weight({200, kWidth});
  Value change = g.matmul(g.matmul(hidden, g.weight({kWidth, 2})), g.weight({2, kClasses}));
  score(g, g.add(g.matmul(hidden, g.floats({kWidth, kClasses})), change), 1);
}

/// A penalty on the log-sum counts the ignored rows too.
void headWithLogSum(Graph &g) {
  for (Value result : g.crossEntropy(plainLogits(g, 200), labels(g, 200, 3))->getResults())
    g.output(result);
}

} // namespace

Cases lossCases() {
  return {{"every_row_scored", [](Graph &g) { score(g, plainLogits(g, 256), 1); }},
          {"one_row_scored", [](Graph &g) { score(g, plainLogits(g, 260), 1000); }},
          {"as_many_rows_as_classes", [](Graph &g) { score(g, plainLogits(g, kClasses), 2); }},
          {"tied_capped_head", tiedCappedHead},
          {"adapted_head", adaptedHead},
          {"head_with_log_sum", headWithLogSum}};
}

} // namespace hlx::testing
