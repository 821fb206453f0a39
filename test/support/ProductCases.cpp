// Cases for matrix products and attention. M, N and K always differ, since square shapes hide swapped axes.
#include "test/support/Cases.h"

#include <cmath>

namespace hlx::testing {
namespace {

/// A matrix, or a transposed view of one.
Value matrix(Graph &g, Dims shape, bool isTransposed, double bound = 1) {
  if (!isTransposed)
    return g.weight(shape, -bound, bound);
  std::swap(shape.back(), shape[shape.size() - 2]);
  return g.swapAxes(g.weight(shape, -bound, bound), -1, -2);
}

Case product(int64_t m, int64_t n, int64_t k, StringRef layout) {
  return {joined("matmul_", m, 'x', n, 'x', k, '_', layout.str()), [=](Graph &g) {
            Value lhs = matrix(g, {m, k}, layout[0] == 't');
            g.output(g.matmul(lhs, matrix(g, {k, n}, layout[1] == 't')));
          }};
}

/// PyTorch's Linear, with weights that keep the activations near one.
Value linear(Graph &g, Value x, int64_t width) {
  int64_t depth = shapeOf(x).back();
  Value y = g.matmul(x, matrix(g, {depth, width}, true, 2 / std::sqrt(double(depth))));
  return g.add(y, g.weight({width}));
}

Value normed(Graph &g, Value x, NormKind kind) {
  Value y = g.norm(kind, x, 1e-5).getResult();
  return g.mul(y, g.weight({shapeOf(x).back()}, 0.5, 1.5));
}

void feedForward(Graph &g, int64_t rows, int64_t width, int64_t hidden, bool isGated) {
  Value x = g.weight({1, rows, width}), y = normed(g, x, isGated ? NormKind::Rms : NormKind::Layer);
  Value wide = g.unary(isGated ? UnaryKind::Silu : UnaryKind::Gelu, linear(g, y, hidden));
  if (isGated)
    wide = g.mul(wide, linear(g, y, hidden));
  g.output(g.add(x, linear(g, wide, width)));
}

/// A layer with a LoRA adapter. The thin product joins the wide one, forwards and backwards.
Case adapter(int64_t rank, bool isTransposed) {
  return {joined("adapter_of_rank_", rank), [=](Graph &g) {
            Value x = g.weight({40, 88});
            Value low = g.matmul(x, matrix(g, {88, rank}, isTransposed, 0.2));
            Value wide = g.matmul(x, matrix(g, {88, 104}, true, 0.2));
            g.output(g.unary(UnaryKind::Tanh, g.add(wide, g.matmul(low, matrix(g, {rank, 104}, isTransposed, 0.3)))));
          }};
}

void tiedHead(Graph &g, int64_t rows, int64_t width, int64_t vocabulary) {
  Value table = g.weight({vocabulary, width}, -0.3, 0.3);
  Value hidden = normed(g, g.takeRows(table, g.ints({rows}, 0, vocabulary - 1)), NormKind::Layer);
  Value logits = g.matmul(hidden, g.swapAxes(table, 0, 1));
  g.output(g.crossEntropy(logits, g.ints({rows}, -3, vocabulary - 1)).getLosses());
}

/// One group is empty, and the last rows belong to none.
void grouped(Graph &g, GroupAxis axis, bool isTransposed, int64_t n, int64_t k) {
  Value bounds = g.intsOf({4}, {0, 128, 128, 384});
  Value lhs = axis == GroupAxis::Rows ? g.weight({512, k}) : matrix(g, {k, 512}, isTransposed);
  Value rhs = axis == GroupAxis::Rows ? matrix(g, {3, k, n}, isTransposed) : g.weight({512, n});
  g.output(g.groupedMatmul(axis, lhs, rhs, bounds));
}

struct Heads {
  int64_t batch = 1, queries, keys, heads = 2, groups = 2, depth = 16, width = depth;
};

using Configure = std::function<void(Graph &, AttentionOptions &)>;

Case attention(const std::string &name, Heads h, const Configure &configure) {
  return {"attention_" + name, [=](Graph &g) {
            AttentionOptions options{.scale = 2 / std::sqrt(double(h.depth))};
            configure(g, options);
            Value query = g.weight({h.batch, h.queries, h.heads, h.depth});
            Value key = g.weight({h.batch, h.keys, h.groups, h.depth});
            g.output(g.attention(query, key, g.weight({h.batch, h.keys, h.groups, h.width}), options).getResult());
          }};
}

void plain(Graph & /*g*/, AttentionOptions & /*options*/) {}
void causal(Graph & /*g*/, AttentionOptions &options) { options.ahead = 0; }

/// Each example's row holds records that start at zero and at these positions.
Configure packed(int64_t queries, const std::vector<std::vector<int64_t>> &startsByExample) {
  return [=](Graph &g, AttentionOptions &options) {
    std::vector<double> firstKeys;
    for (const std::vector<int64_t> &starts : startsByExample)
      for (int64_t query = 0, start = 0; query < queries; ++query) {
        start = llvm::is_contained(starts, query) ? query : start;
        firstKeys.push_back(double(start));
      }
    options.firstKey = g.intsOf({std::ssize(startsByExample), queries}, firstKeys);
    options.ahead = 0;
  };
}

/// Left padding under a causal mask, which leaves the first rows of the second example with no key.
Configure padded(int64_t keys, double masked) {
  return [=](Graph &g, AttentionOptions &options) {
    Value isPadding = g.compare(Predicate::Lt, g.iota({2, 1, 1, keys}, 3), g.intsOf({2, 1, 1, 1}, {0, 5}));
    options.bias = g.select(isPadding, masked, g.splat(g.getF32Type(), {}, 0));
    options.ahead = 0;
  };
}

void withDropout(Graph &g, AttentionOptions &options) {
  options.ahead = 0;
  options.dropoutRate = g.floatsOf({}, {0.25});
  options.randomKey = g.intsOf({4}, {11, 2, 6, 0});
  options.stream = 3;
}

Configure cached(int64_t position) {
  return [=](Graph &g, AttentionOptions &options) {
    options.ahead = 0;
    options.position = g.intsOf({}, double(position));
  };
}

/// Each key scores higher than all before it, by so much in all that f16 could not hold the last weights unless the
/// running maximum followed.
void risingScores(Graph &g) {
  constexpr int64_t kKeys = 96, kDepth = 16;
  Elements ramp;
  for (int64_t key = 0; key < kKeys; ++key)
    ramp.push_back(double(key) / 64 - 0.75);
  Value key = g.add(g.weight({1, kKeys, 1, kDepth}, -0.1, 0.1), g.floatsOf({kKeys, 1, 1}, ramp));
  Value query = g.weight({1, 20, 1, kDepth}, 0.5, 1);
  g.output(g.attention(query, key, g.weight({1, kKeys, 1, kDepth}), {.scale = 1}).getResult());
}

/// One projection for queries, keys and values, which attention reads through slices.
void attentionBlock(Graph &g, int64_t tokens, int64_t heads, int64_t depth) {
  int64_t width = heads * depth;
  Value x = g.weight({2, tokens, width}), all = linear(g, normed(g, x, NormKind::Layer), 3 * width);
  auto part = [&](int64_t index) {
    return g.reshape(g.slice(all, 2, index * width, width), {2, tokens, heads, depth});
  };
  Value mixed =
      g.attention(part(0), part(1), part(2), {.scale = 0.5 / std::sqrt(double(depth)), .ahead = 0}).getResult();
  g.output(g.add(x, linear(g, g.reshape(mixed, shapeOf(x)), width)));
}

/// The three projections of an attention, of which the key has no bias. Two have adapters with one scale.
void siblingProducts(Graph &g) {
  constexpr int64_t kTokens = 128, kWidth = 16;
  constexpr double kBound = 0.25;
  Value x = g.weight({kTokens, kWidth}), scale = g.floats({}, 1, 2);
  auto project = [&](int64_t width) { return g.matmul(x, matrix(g, {kWidth, width}, true, kBound)); };
  auto adapted = [&](Value main) {
    Value thin = g.mul(project(4), scale);
    return g.add(main, g.matmul(thin, matrix(g, {4, kWidth}, true, kBound)));
  };
  auto biased = [&](Value main) { return g.add(main, g.weight({kWidth})); };
  auto heads = [&](Value rows) { return g.reshape(rows, {8, kTokens / 8, 1, kWidth}); };
  Value query = heads(adapted(biased(project(kWidth)))), key = heads(project(kWidth));
  Value value = heads(adapted(biased(project(kWidth))));
  g.output(g.attention(query, key, value, {.scale = 0.25}).getResult());
}

/// A gated layer of frozen weights, one of them with an adapter. The input's gradient is one product with both.
void frozenSiblings(Graph &g) {
  Value x = g.weight({24, 40});
  auto project = [&] { return g.matmul(x, g.swapAxes(g.frozen({48, 40}, -0.3, 0.3), 0, 1)); };
  Value gate = g.add(project(), g.matmul(g.floats({24, 8}), g.weight({8, 48}, -0.3, 0.3)));
  g.output(g.mul(g.unary(UnaryKind::Silu, gate), project()));
}

/// A frozen projection with an adapter, whose first factor is joined with its siblings'.
Value adaptedFrozen(Graph &g, Value x, Value scale, int64_t width) {
  int64_t depth = shapeOf(x).back();
  Value thin = g.mul(g.matmul(x, matrix(g, {depth, 8}, true, 0.2)), scale);
  Value wide = g.matmul(x, g.swapAxes(g.frozen({width, depth}, -0.3, 0.3), 0, 1));
  return g.add(wide, g.matmul(thin, matrix(g, {8, width}, true, 0.3)));
}

/// Gate and up become one product. It is wider than a tile, and the gate's epilogue loads an input of its own.
void gateWithAdapters(Graph &g) {
  Value x = g.weight({72, 40}), scale = g.floats({}, 1, 2);
  Value gate = g.unary(UnaryKind::Silu, adaptedFrozen(g, x, scale, 144));
  g.output(g.mul(g.mul(gate, adaptedFrozen(g, x, scale, 144)), g.floats({72, 144})));
}

/// With so many rows, the trained weights are worth a copy side by side.
Case trainedGate(bool isTransposed) {
  return {isTransposed ? "gate_trained" : "gate_trained_by_inputs", [=](Graph &g) {
            Value x = g.weight({100, 24});
            auto project = [&] { return g.add(g.matmul(x, matrix(g, {24, 44}, isTransposed, 0.4)), g.weight({44})); };
            Value gate = g.unary(UnaryKind::Silu, project());
            g.output(g.mul(gate, project()));
          }};
}

/// As Phi-3 stores them. A norm is the product's prologue.
void gateOfHalves(Graph &g) {
  Value both = g.matmul(normed(g, g.weight({2, 6, 32}), NormKind::Rms), matrix(g, {32, 72}, true, 0.35));
  g.output(g.mul(g.unary(UnaryKind::Silu, g.slice(both, 2, 0, 36)), g.slice(both, 2, 36, 36)));
}

/// Query, key and value become one product, and the backward pass reads stored slices of it.
void frozenProjections(Graph &g) {
  Value x = g.weight({32, 32});
  auto heads = [&](int64_t width) {
    return g.reshape(g.matmul(x, g.swapAxes(g.frozen({width, 32}, -0.3, 0.3), 0, 1)), {2, 16, -1, 16});
  };
  Value query = heads(32), key = heads(16);
  g.output(g.attention(query, key, heads(16), {.scale = 0.25}).getResult());
}

/// Query and value have adapters, so only the input's gradient is one product.
void frozenAttentionBlock(Graph &g) {
  Value x = g.weight({64, 32}), scale = g.floats({}, 1, 2);
  auto heads = [&](Value rows) { return g.reshape(rows, {4, 16, -1, 16}); };
  Value query = heads(adaptedFrozen(g, x, scale, 32));
  Value key = heads(g.matmul(x, g.swapAxes(g.frozen({16, 32}, -0.3, 0.3), 0, 1)));
  g.output(g.attention(query, key, heads(adaptedFrozen(g, x, scale, 16)), {.scale = 0.25}).getResult());
}

/// One to three spatial axes, of which `counts` are the result's.
Case convolution(const std::string &name, const Dims &input, const Dims &filters, const Dims &before,
                 const Dims &dilations, const Dims &counts) {
  return {"convolution_" + name, [=](Graph &g) {
            Value x = g.weight(input), weights = g.moveAxis(g.weight(filters, -0.25, 0.25), 1, -1);
            auto type = typeOf(x).clone(joinDims({input.front(), counts, filters.front()}));
            g.output(g.make<ConvolutionOp>(type, x, weights, before, dilations));
          }};
}

} // namespace

void addProductCases(Cases &cases) {
  cases.insert(cases.end(), {convolution("in_packs", {2, 7, 6, 16}, {24, 16, 3, 3}, {1, 1}, {1, 1}, {7, 6}),
                             convolution("dilated", {2, 9, 8, 3}, {5, 3, 2, 3}, {4, -1}, {3, 2}, {11, 2})});
  cases.insert(cases.end(), {adapter(5, true), adapter(16, true), adapter(40, false)});
  cases.insert(cases.end(), {product(32, 48, 64, "nt"),
                             product(67, 131, 35, "nn"),
                             product(130, 9, 70, "tn"),
                             product(5, 3, 1031, "tt"),
                             product(1, 70, 136, "nt"),
                             product(1, 37, 50, "nn"),
                             product(19, 1, 6, "nn"),
                             product(7, 5, 1, "nn"),
                             {"matmul_batched",
                              [](Graph &g) {
                                Value lhs = g.weight({2, 3, 17, 9});
                                g.output(g.matmul(lhs, matrix(g, {3, 9, 21}, true)));
                              }},
                             {"feed_forward_gelu", [](Graph &g) { feedForward(g, 37, 24, 72, false); }},
                             {"feed_forward_swiglu", [](Graph &g) { feedForward(g, 16, 32, 48, true); }},
                             {"feed_forward_of_one_token", [](Graph &g) { feedForward(g, 1, 32, 80, true); }},
                             {"sibling_products", siblingProducts},
                             {"frozen_siblings", frozenSiblings},
                             {"frozen_projections", frozenProjections},
                             {"frozen_attention_block", frozenAttentionBlock},
                             {"gate_with_adapters", gateWithAdapters},
                             trainedGate(true),
                             trainedGate(false),
                             {"gate_of_halves", gateOfHalves},
                             {"tied_head", [](Graph &g) { tiedHead(g, 21, 16, 131); }},
                             {"grouped_rows", [](Graph &g) { grouped(g, GroupAxis::Rows, true, 24, 10); }},
                             {"grouped_depth", [](Graph &g) { grouped(g, GroupAxis::Depth, false, 8, 16); }}});
}

void addAttentionCases(Cases &cases) {
  Case byLowestFloat =
      attention("padded_by_lowest_float", {.batch = 2, .queries = 13, .keys = 13}, padded(13, -3.4e38));
  byLowestFloat.absorbsSmallSteps = true;
  cases.insert(cases.end(),
               {attention("across", {.batch = 2, .queries = 19, .keys = 70, .depth = 12, .width = 20}, plain),
                attention("causal_grouped", {.queries = 70, .keys = 70, .heads = 4, .depth = 32}, causal),
                attention("window_and_softcap", {.queries = 75, .keys = 75, .heads = 1, .groups = 1},
                          [](Graph &, AttentionOptions &options) {
                            options.ahead = 2;
                            options.behind = 9;
                            options.softcap = 1.5;
                          }),
                attention("packed", {.batch = 2, .queries = 150, .keys = 150, .heads = 2, .groups = 1},
                          packed(150, {{1, 64, 70, 139}, {}})),
                attention("padded_by_infinity", {.batch = 2, .queries = 13, .keys = 13}, padded(13, -HUGE_VAL)),
                byLowestFloat,
                attention("learned_bias", {.batch = 2, .queries = 5, .keys = 7, .heads = 4, .depth = 8},
                          [](Graph &g, AttentionOptions &options) {
                            options.bias = g.weight({4, 5, 7});
                            options.softcap = 3;
                          }),
                attention("dropout", {.batch = 2, .queries = 21, .keys = 21, .groups = 1}, withDropout),
                attention("prefill", {.queries = 9, .keys = 80}, cached(60)),
                attention("decode", {.queries = 1, .keys = 300, .heads = 4, .depth = 32}, cached(200)),
                attention("decode_at_a_position_each", {.batch = 3, .queries = 1, .keys = 100},
                          [](Graph &g, AttentionOptions &options) {
                            options.ahead = 0;
                            options.position = g.intsOf({3}, {70, -1, 3});
                          }),
                {"attention_rising_scores", risingScores},
                attention("head_in_pieces", {.queries = 20, .keys = 20, .heads = 1, .groups = 1, .depth = 144}, causal),
                attention("longest_head", {.queries = 9, .keys = 9, .heads = 1, .groups = 1, .depth = 512}, causal),
                attention("decode_longest_head", {.queries = 1, .keys = 150, .depth = 512}, cached(140)),
                {"attention_block", [](Graph &g) { attentionBlock(g, 10, 2, 16); }}});
}

Cases largeCases() {
  Cases cases{product(512, 768, 256, "nt"),
              product(300, 521, 263, "nn"),
              product(136, 264, 8200, "tn"),
              product(2050, 130, 72, "tt"),
              product(1, 3000, 2048, "nt"),
              product(1, 2304, 768, "nn"),
              convolution("large", {4, 28, 28, 64}, {72, 64, 3, 3}, {1, 1}, {1, 1}, {28, 28}),
              {"large_feed_forward_gelu", [](Graph &g) { feedForward(g, 1024, 256, 640, false); }},
              {"large_feed_forward_of_few_rows", [](Graph &g) { feedForward(g, 200, 256, 904, false); }},
              {"large_feed_forward_swiglu", [](Graph &g) { feedForward(g, 515, 136, 360, true); }},
              {"large_tied_head", [](Graph &g) { tiedHead(g, 260, 64, 50257); }},
              {"large_grouped_rows", [](Graph &g) { grouped(g, GroupAxis::Rows, true, 384, 256); }},
              {"large_attention_block", [](Graph &g) { attentionBlock(g, 256, 3, 64); }},
              attention("large_padded", {.batch = 2, .queries = 200, .keys = 200, .depth = 64}, padded(200, -HUGE_VAL)),
              attention("large_dropout", {.batch = 2, .queries = 256, .keys = 256, .depth = 64}, withDropout),
              attention("large_decode", {.queries = 1, .keys = 4096, .heads = 8, .depth = 128}, cached(3000))};
  for (int64_t depth : {32, 64, 80, 128, 256, 320})
    cases.push_back(
        attention(joined("depth_", depth), {.queries = 333, .keys = 333, .heads = 4, .depth = depth}, causal));
  return cases;
}

} // namespace hlx::testing
