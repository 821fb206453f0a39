// Cases for elementwise ops, ops that move data, and reductions.
#include "test/support/Cases.h"

#include <cmath>

namespace hlx::testing {
namespace {

const double kNan = std::nan("");
constexpr double kInf = HUGE_VAL;

void unaryKinds(Graph &g) {
  using enum UnaryKind;
  for (UnaryKind kind : {Neg, Abs, Exp, Expm1, Sin, Cos, Atan, Tanh, Erf, Sigmoid, Gelu, GeluTanh, Silu})
    g.output(g.unary(kind, g.weight({3, 7}, -3, 3)));
  for (UnaryKind kind : {Log, Log1p, Sqrt, Rsqrt})
    g.output(g.unary(kind, g.weight({3, 7}, 0.2, 4)));
}

void rarerUnaryKinds(Graph &g) {
  using enum UnaryKind;
  for (UnaryKind kind : {Sinh, Cosh, Asinh, Softplus})
    g.output(g.unary(kind, g.weight({3, 7}, -3, 3)));
  for (UnaryKind kind : {Tan, Asin, Acos, Atanh})
    g.output(g.unary(kind, g.weight({3, 7}, -0.9, 0.9)));
  g.output(g.unary(Acosh, g.weight({3, 7}, 1.1, 4)));
}

void roundings(Graph &g) {
  for (UnaryKind kind : {UnaryKind::RoundF16, UnaryKind::RoundBf16}) {
    Value x = g.weight({3, 7}, -3, 3);
    g.output(g.mul(g.sub(g.unary(kind, x), g.stopGradient(x)), 1000.0));
  }
}

void unaryWithoutGradient(Graph &g) {
  using enum UnaryKind;
  Value x = g.floatsOf({10}, {-2.5, -1.5, -0.5, -0.2, 0, 0.3, 0.5, 1.5, 2.5, 2.7});
  for (UnaryKind kind : {Sign, Floor, Ceil, Round, GeluSlope, GeluTanhSlope, SiluSlope})
    g.output(g.unary(kind, x));
  for (UnaryKind kind : {Neg, Abs, Sign})
    g.output(g.unary(kind, g.ints({10}, -3, 3)));
  g.output(g.unary(Not, g.bools({10})));
}

void unaryFarOut(Graph &g) {
  using enum UnaryKind;
  Value x = g.floatsOf({6}, {-200, -50, -12, 12, 50, 200});
  for (UnaryKind kind : {Tanh, Erf, Sigmoid, Atan, Gelu, GeluTanh, Silu, GeluSlope, GeluTanhSlope, SiluSlope})
    g.output(g.unary(kind, x));
  // Rotary angles reach the length of the context.
  for (UnaryKind kind : {Sin, Cos})
    g.output(g.unary(kind, g.floats({6}, 1000, 8000)));
  for (UnaryKind kind : {Expm1, Log1p})
    g.output(g.mul(g.unary(kind, g.floats({6}, -1e-5, 1e-5)), 1e5));
}

void binaryKinds(Graph &g) {
  using enum BinaryKind;
  for (BinaryKind kind : {Add, Sub, Mul, Div, Rem, Min, Max})
    g.output(g.binary(kind, g.weight({5, 3}, -3, 3), g.weight({5, 3}, 0.5, 2)));
  g.output(g.binary(Pow, g.weight({5, 3}, 0.2, 2), g.weight({5, 3}, -2, 2)));
  for (double exponent : {0.0, 1.0, 2.0, 3.0, 4.0, 5.0, -1.0, -2.0})
    g.output(g.binary(Pow, g.weight({5, 3}, -2, -0.5), exponent));
  for (double exponent : {0.5, -0.5, 1.5})
    g.output(g.binary(Pow, g.weight({5, 3}, 0.5, 2), exponent));
  g.output(g.min(g.max(g.weight({5, 3}), 0.0), 0.5));
}

void integerKinds(Graph &g) {
  using enum BinaryKind;
  Value lhs = g.ints({40}, -20, 20), rhs = g.ints({40}, -4, 4);
  for (BinaryKind kind : {Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor})
    g.output(g.binary(kind, lhs, rhs));
  for (BinaryKind kind : {And, Or, Xor})
    g.output(g.binary(kind, g.bools({40}), g.bools({40})));
  g.output(g.binary(And, g.mul(g.ints({40}, 1 << 20, 1 << 30), 12345.0), 255.0));
}

void specialValues(Graph &g) {
  using enum Predicate;
  Value lhs = g.floatsOf({7}, {kNan, 1, kNan, kInf, -kInf, 2, 0}),
        rhs = g.floatsOf({7}, {1, kNan, kNan, kInf, 3, 2, -1});
  for (Predicate predicate : {Eq, Ne, Lt, Le, Gt, Ge})
    g.output(g.compare(predicate, lhs, rhs));
  g.output(g.compare(Ne, lhs, lhs));
  g.output(g.min(lhs, rhs));
  g.output(g.max(lhs, rhs));
  g.output(g.select(g.compare(Gt, rhs, 1.5), -kInf, lhs));
}

void casts(Graph &g) {
  SmallVector<Value> inputs{g.floatsOf({6}, {-2.7, -0.5, 0, 0.9, 1, 100.5}), g.ints({6}, -2, 2), g.bools({6})};
  for (Value from : inputs)
    for (Value to : inputs)
      g.output(g.convert(from, elementOf(to)));
}

void dropout(Graph &g) {
  Value key = g.intsOf({4}, {-7, 3, 5, 0});
  g.output(g.random(key, {3}, 0));
  g.output(g.random(g.ints({2, 4}, 0, 1000), {2, 8}, 1));
  Value kept = g.compare(Predicate::Ge, g.random(key, {3, 5, 9}, 2), g.floatsOf({}, {0.3}));
  g.output(g.select(kept, g.weight({3, 5, 9}), 0.0));
}

void broadcasts(Graph &g) {
  Value x = g.weight({3, 4, 5});
  for (const Dims &shape : {Dims{}, {5}, {4, 1}, {3, 1, 1}, {4, 5}, {3, 1, 5}, {3, 4, 1}})
    x = g.add(g.mul(x, 0.5), g.weight(shape));
  g.output(x);
  g.output(g.reshape(g.broadcast(g.weight({2, 1, 3}), {2, 4, 3}), {8, 3}));
}

void viewChains(Graph &g) {
  Value x = g.weight({2, 3, 4, 5});
  g.output(g.transpose(x, {2, 0, 3, 1}));
  g.output(g.reshape(g.swapAxes(g.reshape(x, {6, 4, 5}), 1, 2), {2, 3, 5, 4}));
  g.output(g.slice(g.swapAxes(g.reshape(g.swapAxes(x, 0, 3), {10, 12}), 0, 1), 1, 1, 3, 3));
  Value late = g.weight({7}), anchor = g.unary(UnaryKind::Exp, x);
  g.output(g.make<AfterOp>(late.getType(), late, anchor));
}

void slicesAndPads(Graph &g) {
  Value x = g.weight({4, 11});
  g.output(g.slice(x, 1, 10, 4, -3));
  g.output(g.slice(g.slice(x, 1, 1, 5, 2), 1, 4, 2, -2));
  g.output(g.pad(g.unary(UnaryKind::Exp, x), 0, 1, 9, 2));
  g.output(g.pad(g.weight({3}), 0, 6, 8, -2));
  Value y = g.weight({3, 12});
  for (auto [start, length] : {std::pair(8, 3), {0, 2}, {2, 4}, {3, 4}})
    g.output(g.slice(y, 1, start, length));
}

void concats(Graph &g) {
  Value x = g.weight({3, 5}), joined = g.concat({x, g.unary(UnaryKind::Tanh, g.weight({3, 1})), x}, 1);
  g.output(joined);
  g.output(g.concat({g.slice(joined, 1, 6, 5), g.weight({2, 5})}, 0));
  g.output(g.concat({g.ints({2}, 0, 9), g.iota({3}, 0)}, 0));
}

void emptyValues(Graph &g) {
  Value none = g.floats({3, 0});
  g.output(g.concat({none, g.weight({3, 2})}, 1));
  g.output(g.add(g.matmul(none, g.floats({0, 4})), g.weight({3, 4})));
  g.output(g.reduce(ReduceKind::Prod, none, {1}));
  g.output(g.unary(UnaryKind::Exp, none));
}

void gathers(Graph &g) {
  g.output(g.gather(g.weight({2, 7, 3}), g.ints({2, 19}, -2, 8)));
  g.output(g.gather(g.weight({9, 5, 1}), g.ints({9, 2}, 0, 4)));
  g.output(g.gather(g.ints({1, 6, 2}, -9, 9), g.ints({1, 4}, 0, 6)));
  g.output(g.takeRows(g.weight({9, 4}), g.add(g.iota({2, 3}, 1), 2.0)));
}

void scatterKind(Graph &g, ScatterKind kind) {
  Value indices = g.ints({2, 11}, -1, 6);
  g.output(g.scatter(kind, g.weight({2, 6, 3}), indices, g.weight({2, 11, 3})));
  g.output(g.scatter(kind, g.ints({2, 6, 1}, -3, 3), indices, g.ints({2, 11, 1}, -3, 3)));
}

void productsWithZeros(Graph &g) {
  g.output(g.reduce(ReduceKind::Prod, g.weightOf({3, 3}, {2, 3, 4, 2, 0, 4, 0, 3, 0}), {1}));
  g.output(g.scatter(ScatterKind::Mul, g.weightOf({1, 3, 1}, {0, 2, 0}), g.intsOf({1, 5}, {0, 1, 1, 2, 7}),
                     g.weightOf({1, 5, 1}, {3, 0, 5, 0, 0})));
}

void insertRows(Graph &g, Type element, Value position) {
  BufferOp cache = g.state({2, 9, 8}, element);
  Value rows = g.div(g.convert(g.ints({2, 3, 8}, -8, 8), g.getF32Type()), 4.0);
  Value all = g.make<InsertOp>(cache.getType(), g.read(cache), g.convert(rows, element), position);
  g.write(cache, all);
  g.output(g.sum(g.convert(all, g.getF32Type()), {1}));
}

/// One new token of each of three texts, of which one is idle.
void attendToNewRows(Graph &g) {
  Value position = g.intsOf({3}, {70, -1, 0}), angles = g.takeRows(g.floats({90, 24}), position);
  auto newRows = [&] { return g.div(g.convert(g.ints({3, 1, 24}, -8, 8), g.getF32Type()), 4.0); };
  auto cached = [&](Value rows) {
    BufferOp cache = g.state({3, 90, 24}, g.getF32Type());
    Value all = g.make<InsertOp>(cache.getType(), g.read(cache), rows, position);
    g.write(cache, all);
    return g.reshape(all, {3, 90, 1, 24});
  };
  Value key = cached(g.mul(g.slice(newRows(), 2, 23, 24, -1), g.unsqueeze(angles, 1))), value = cached(newRows());
  Value query = g.unary(UnaryKind::Neg, g.floats({3, 1, 2, 24}));
  g.output(g.attention(query, key, value, {.scale = 0.2, .ahead = 0, .position = position}).getResult());
}

/// The norm's input dies with it, but is read out of step, so its result must not take its place.
void mirroredNorm(Graph &g) {
  constexpr int64_t kRows = 12, kLength = 24000;
  Value input = g.matmul(g.floats({kRows, 8}), g.floats({8, kLength}));
  Value normed = g.norm(NormKind::Rms, input, 1e-5).getResult();
  g.output(g.matmul(g.floats({5, kRows}), g.sub(normed, g.slice(normed, 1, kLength - 1, kLength, -1))));
  Value heads = g.mul(g.norm(NormKind::Rms, g.weight({5, 3, 2, 8}), 1e-5).getResult(), g.weight({8}));
  g.output(g.add(heads, g.slice(heads, 3, 7, 8, -1)));
}

void reduceKind(Graph &g, ReduceKind kind) {
  double low = kind == ReduceKind::Prod ? 0.9 : -2, high = kind == ReduceKind::Prod ? 1.1 : 2;
  g.output(g.reduce(kind, g.weight({5, 67}, low, high), {1}));
  g.output(g.reduce(kind, g.weight({3, 37, 5}, low, high), {1}));
  if (kind != ReduceKind::LogSumExp)
    g.output(g.reduce(kind, g.ints({4, 7}, -3, 3), {kind == ReduceKind::Sum || kind == ReduceKind::Min ? 1 : 0}));
}

void maskedRows(Graph &g) {
  Value x = g.floatsOf({4, 3}, {-kInf, -kInf, -kInf, 1, -kInf, 2, -3e38, -3e38, -3e38, 500, 501, 499});
  g.output(g.softmax(x));
  g.output(g.reduce(ReduceKind::LogSumExp, g.slice(x, 0, 0, 2), {1}));
  g.output(g.reduce(ReduceKind::Max, g.floatsOf({2, 3}, {1, kNan, 2, 3, 5, 4}), {1}));
}

void norms(Graph &g, NormKind kind) {
  Value sum = g.add(g.weight({2, 5, 70}), g.weight({2, 5, 70}, 3, 4));
  g.output(sum);
  g.output(g.add(g.mul(g.norm(kind, sum, 1e-5).getResult(), g.weight({70})), g.weight({70})));
  NormOp both = g.norm(kind, g.weight({3, 6}), 1e-2);
  g.output(both.getResult());
  g.output(both.getScale());
}

void topK(Graph &g, ArrayRef<int64_t> shape, int64_t k, bool ofSoftmax) {
  Value x = g.weight(shape, -4, 4);
  auto [values, indices] = g.topK(ofSoftmax ? g.softmax(x) : x, k);
  g.output(values);
  g.output(indices);
}

void topKTies(Graph &g) {
  for (Value x : {g.ints({3, 50}, -2, 2),
                  g.floatsOf({2, 6}, {1, kNan, kInf, 1, -kInf, 1, -kInf, -kInf, -kInf, -kInf, -kInf, -kInf})}) {
    auto [values, indices] = g.topK(x, 5);
    g.output(values);
    g.output(indices);
  }
  auto [shares, choices] = g.topK(g.softmax(g.floatsOf({2, 3}, {-kInf, -kInf, -kInf, 2, -kInf, 2})), 3);
  g.output(shares);
  g.output(choices);
}

} // namespace

void addElementCases(Cases &cases) {
  cases.insert(cases.end(),
               {{"unary", unaryKinds},
                {"unary_rarer", rarerUnaryKinds},
                {"unary_roundings", roundings, /*absorbsSmallSteps=*/true},
                {"unary_without_gradient", unaryWithoutGradient},
                {"unary_far_out", unaryFarOut},
                {"binary", binaryKinds},
                {"integers", integerKinds},
                {"special_values", specialValues},
                {"casts", casts},
                {"dropout", dropout},
                {"select", [](Graph &g) { g.output(g.select(g.bools({4, 1}), g.weight({4, 259}), g.weight({259}))); }},
                {"scalars", [](Graph &g) { g.output(g.mul(g.weight({}), g.weight({1, 1}))); }},
                {"constants", [](Graph &g) {
                   Value table = g.constant(g.getF32Type(), {2, 3}, {1, -2, 3, 0.5, 0, 7});
                   g.output(g.mul(g.weight({2, 3}), g.add(table, g.convert(g.iota({2, 3}, 1), g.getF32Type()))));
                   g.output(table);
                   g.output(g.floats({5}));
                 }}});
}

void addMovementCases(Cases &cases) {
  cases.insert(
      cases.end(),
      {{"broadcasts", broadcasts},
       {"view_chains", viewChains},
       {"slices_and_pads", slicesAndPads},
       {"concats", concats},
       {"empty_values", emptyValues},
       {"gathers", gathers},
       {"embedding", [](Graph &g) { g.output(g.takeRows(g.weight({37, 70}), g.ints({3, 101}, 0, 20))); }},
       {"mirrored_norm", mirroredNorm},
       {"attention_to_new_rows", attendToNewRows},
       {"insert_f32", [](Graph &g) { insertRows(g, g.getF32Type(), g.intsOf({}, 2.0)); }},
       {"insert_at_a_position_each", [](Graph &g) { insertRows(g, g.getF32Type(), g.intsOf({2}, {-1, 4})); }},
       {"insert_f16_past_the_end", [](Graph &g) { insertRows(g, g.getF16Type(), g.intsOf({}, 7.0)); }},
       {"insert_fp8", [](Graph &g) { insertRows(g, g.getType<mlir::Float8E4M3FNType>(), g.intsOf({}, 0.0)); }}});
  for (uint32_t index = 0; index <= getMaxEnumValForScatterKind(); ++index)
    cases.push_back({"scatter_" + stringifyEnum(ScatterKind(index)).str(),
                     [index](Graph &g) { scatterKind(g, ScatterKind(index)); }});
}

void addReductionCases(Cases &cases) {
  for (uint32_t index = 0; index <= getMaxEnumValForReduceKind(); ++index)
    cases.push_back(
        {"reduce_" + stringifyEnum(ReduceKind(index)).str(), [index](Graph &g) { reduceKind(g, ReduceKind(index)); }});
  cases.insert(cases.end(),
               {{"products_with_zeros", productsWithZeros},
                {"sum_of_long_row", [](Graph &g) { g.output(g.sumAll(g.weight({70001}, 0, 1))); }},
                {"sum_of_long_columns", [](Graph &g) { g.output(g.sum(g.weight({2051, 9}), {0})); }},
                {"masked_rows", maskedRows},
                {"softmax", [](Graph &g) { g.output(g.softmax(g.weight({2, 3, 131}, -4, 4))); }},
                {"softmax_of_one", [](Graph &g) { g.output(g.softmax(g.weight({5, 1}))); }},
                {"layer_norm", [](Graph &g) { norms(g, NormKind::Layer); }},
                {"rms_norm", [](Graph &g) { norms(g, NormKind::Rms); }},
                {"cross_entropy",
                 [](Graph &g) {
                   g.output(
                       g.crossEntropy(g.weight({5, 261}, -5, 5), g.intsOf({5}, {0, -100, 260, 17, 261})).getLosses());
                 }},
                {"cross_entropy_log_sum",
                 [](Graph &g) {
                   for (Value result : g.crossEntropy(g.weight({3, 4}), g.ints({3}, 0, 3))->getResults())
                     g.output(result);
                 }},
                {"top_1", [](Graph &g) { topK(g, {2, 3, 7}, 1, false); }},
                {"top_128", [](Graph &g) { topK(g, {2, 300}, 128, false); }},
                {"softmax_top_2", [](Graph &g) { topK(g, {70, 8}, 2, true); }},
                {"softmax_top_10_of_long_rows", [](Graph &g) { topK(g, {2, 20011}, 10, true); }},
                {"top_k_ties", topKTies}});
}

Cases smallCases() {
  Cases cases;
  for (auto add : {addElementCases, addMovementCases, addReductionCases, addProductCases, addAttentionCases})
    add(cases);
  return cases;
}

} // namespace hlx::testing
