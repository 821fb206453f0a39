// Random graphs. Every op is smooth in the weights and keeps values near one, so that one tolerance suits them all and
// rounding flips no comparison.
#include "test/support/Cases.h"

#include <cmath>

namespace hlx::testing {
namespace {

class RandomGraph {
public:
  RandomGraph(Graph &g, int seed) : g(g), engine(seed) {}

  void build() {
    Dims shape(between(2, 3));
    for (int64_t &size : shape)
      size = anySize();
    values.push_back(g.weight(shape));
    for (int64_t count = between(5, 14); count > 0; --count) {
      // Mostly a chain, with some branches.
      Value x = values[between(0, 2) ? values.size() - 1 : between(0, std::ssize(values) - 1)];
      if (Value next = (this->*oneOf(kSteps))(x); sizeOf(next) <= kMaxElements && rankOf(next) <= kMaxRank)
        values.push_back(next);
    }
    for (Value value : values)
      if (value == values.back() || value.use_empty() || between(0, 7) == 0)
        g.output(value);
  }

private:
  static constexpr int64_t kMaxElements = 20000, kMaxRank = 5;

  int64_t between(int64_t low, int64_t high) { return low + int64_t(engine() % uint64_t(high - low + 1)); }
  template <typename T, size_t N>
  T oneOf(const T (&choices)[N]) {
    return choices[between(0, N - 1)];
  }
  int64_t anySize() { return oneOf<int64_t>({1, 2, 3, 4, 6, 8, 12, 16, 17, 33}); }
  int64_t anyAxis(Value x) { return between(0, rankOf(x) - 1); }

  /// An earlier value of the same size, or a new weight that broadcasts.
  Value partnerOf(Value x) {
    for (Value other : values)
      if (sizeOf(other) == sizeOf(x) && between(0, 1))
        return g.reshape(other, shapeOf(x));
    Dims shape(shapeOf(x));
    for (int64_t &size : shape)
      size = between(0, 1) ? size : 1;
    return g.weight(shape);
  }

  Value unary(Value x) {
    using enum UnaryKind;
    return g.unary(oneOf({Neg, Tanh, Sigmoid, Gelu, Silu, Sin}), x);
  }

  Value binary(Value x) {
    using enum BinaryKind;
    BinaryKind kind = oneOf({Add, Sub, Mul});
    Value other = partnerOf(x);
    return g.binary(kind, kind == Mul ? g.unary(UnaryKind::Tanh, x) : x, other);
  }

  Value select(Value x) {
    Value mask = between(0, 1) ? g.bools(shapeOf(x)) : g.compare(Predicate::Lt, g.iota(shapeOf(x), anyAxis(x)), 2.0);
    return g.select(mask, x, partnerOf(x));
  }

  Value reshape(Value x) {
    Dims shape;
    int64_t rest = sizeOf(x);
    for (int attempt = 0; attempt < 3; ++attempt)
      if (int64_t size = anySize(); rest % size == 0) {
        shape.push_back(size);
        rest /= size;
      }
    shape.insert(shape.begin() + between(0, std::ssize(shape)), rest);
    return g.reshape(x, shape);
  }

  Value transpose(Value x) {
    int64_t from = anyAxis(x);
    return g.moveAxis(x, from, anyAxis(x));
  }

  Value repeat(Value x) {
    int64_t axis = between(0, rankOf(x));
    Dims shape(shapeOf(x));
    shape.insert(shape.begin() + axis, between(2, 3));
    return g.broadcast(g.unsqueeze(x, axis), shape);
  }

  Value slice(Value x) {
    int64_t axis = anyAxis(x), size = shapeOf(x)[axis], start = between(0, size - 1), stride = oneOf({1, 1, 2, -1});
    int64_t longest = (stride > 0 ? size - 1 - start : start) / std::abs(stride) + 1;
    return g.slice(x, axis, start, between((longest + 1) / 2, longest), stride);
  }

  Value pad(Value x) {
    int64_t axis = anyAxis(x), start = between(0, 2), stride = between(1, 2);
    return g.pad(x, axis, start, start + shapeOf(x)[axis] * stride, stride);
  }

  Value concat(Value x) {
    Value other = g.broadcast(partnerOf(x), shapeOf(x));
    return g.concat({other, x}, anyAxis(x));
  }

  Value reduce(Value x) {
    int64_t axis = anyAxis(x);
    bool keepsAxis = rankOf(x) == 1 || between(0, 1);
    return between(0, 2) ? g.div(g.sum(x, {axis}, keepsAxis), double(shapeOf(x)[axis]))
                         : g.reduce(ReduceKind::LogSumExp, x, {axis}, keepsAxis);
  }

  /// The large epsilon keeps a row of nearly equal values from magnifying their rounding.
  Value normalize(Value x) {
    return between(0, 2) ? g.norm(oneOf({NormKind::Layer, NormKind::Rms}), x, 0.5).getResult() : g.softmax(x);
  }

  Value project(Value x) {
    x = rankOf(x) == 1 ? g.unsqueeze(x, 0) : x;
    int64_t depth = shapeOf(x).back(), width = anySize();
    double bound = 1 / std::sqrt(double(depth));
    return g.matmul(x, between(0, 1) ? g.weight({depth, width}, -bound, bound)
                                     : g.swapAxes(g.weight({width, depth}, -bound, bound), 0, 1));
  }

  Value correlate(Value x) {
    x = rankOf(x) == 1 ? g.unsqueeze(x, 0) : x;
    Value other = g.broadcast(partnerOf(x), shapeOf(x));
    return g.div(g.matmul(g.unary(UnaryKind::Tanh, x), g.swapAxes(other, -1, -2)), double(shapeOf(x).back()));
  }

  Value gather(Value x) { return g.takeRows(x, g.ints({anySize()}, -1, shapeOf(x)[0])); }

  using Step = Value (RandomGraph::*)(Value);
  static constexpr Step kSteps[] = {
      &RandomGraph::unary,   &RandomGraph::unary,     &RandomGraph::binary,    &RandomGraph::binary,
      &RandomGraph::binary,  &RandomGraph::select,    &RandomGraph::reshape,   &RandomGraph::reshape,
      &RandomGraph::repeat,  &RandomGraph::transpose, &RandomGraph::transpose, &RandomGraph::slice,
      &RandomGraph::pad,     &RandomGraph::concat,    &RandomGraph::reduce,    &RandomGraph::normalize,
      &RandomGraph::project, &RandomGraph::project,   &RandomGraph::correlate, &RandomGraph::gather};

  Graph &g;
  std::mt19937_64 engine;
  SmallVector<Value> values;
};

} // namespace

Cases randomCases(int first, int count) {
  Cases cases;
  for (int seed = first; seed < first + count; ++seed)
    cases.push_back({joined("random_", seed), [seed](Graph &g) { RandomGraph(g, seed).build(); }});
  return cases;
}

} // namespace hlx::testing
