// Reductions, running sums and selections along an axis.
#include "compiler/frontend/onnx/Operators.h"

namespace hlx::importer {
namespace {

/// Empty where the node asks to reduce nothing.
Dims reducedAxes(Call &call) {
  int64_t rank = rankOf(call.input(0));
  Dims axes = call.integers("axes", 1).value_or(Dims());
  return axes.empty() && !call.flag("noop_with_empty_axes") ? axisRange(0, rank) : Call::checkedAxes(axes, rank);
}

Value reduce(Call &call, ReduceKind kind, Value input) {
  Value result = call.reduce(kind, input, reducedAxes(call), call.flag("keepdims", true));
  if (sizeOf(input) > 0)
    return result;
  return call.splatLike(result, kind == ReduceKind::Sum    ? 0
                                : kind == ReduceKind::Prod ? 1
                                : kind == ReduceKind::Min  ? kInfinity
                                                           : -kInfinity);
}

Value sum(Call &call, Value input) { return reduce(call, ReduceKind::Sum, input); }

Value sumOfSquares(Call &call) { return sum(call, call.mul(call.numbers(0), call.numbers(0))); }

Value mean(Call &call) {
  Value total = sum(call, call.numbers(0));
  return call.div(total, double(sizeOf(call.input(0))) / double(std::max<int64_t>(sizeOf(total), 1)));
}

Value likeInput(Call &call, Value result) { return call.convert(result, elementOf(call.input(0))); }

Value lpNormalization(Call &call) {
  Value input = call.floatsOfRank(0, 1);
  int64_t axis = call.axisOf(input, -1), p = call.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, but is ", p);
  Value length = p == 1 ? call.sum(call.unary(UnaryKind::Abs, input), axis, true)
                        : call.unary(UnaryKind::Sqrt, call.sum(call.mul(input, input), axis, true));
  return call.div(input, call.select(call.compare(Predicate::Eq, length, 0.0), 1.0, length));
}

/// The values in the opposite order. For integers, `-1 - x` cannot overflow.
Value flipOrder(Call &call, Value values) {
  return isInt(values) ? call.sub(-1.0, values) : call.unary(UnaryKind::Neg, values);
}

/// The `k` largest or smallest elements along an axis and their indices, ties to the lower index.
std::pair<Value, Value> best(Call &call, Value input, int64_t axis, int64_t k, bool largest) {
  if (k < 0 || k > shapeOf(input)[axis])
    refuse("axis ", axis, " of ", describe(input), " does not have ", k, " elements");
  auto [values, indices] = call.topK(call.moveAxis(largest ? input : flipOrder(call, input), axis, -1), k);
  return {call.moveAxis(largest ? values : flipOrder(call, values), -1, axis), call.moveAxis(indices, -1, axis)};
}

/// PyTorch's `max(dim)` gives a tie's gradient to the element whose index it returns, whereas `amax` shares it. Without
/// a record of the call, that index shows the former.
bool choosesOneElement(Call &call) {
  if (!call.node.torch.name.empty())
    return call.node.torch.isOneOf({"max.dim", "min.dim"});
  auto givesIndex = [&](const Use &use) { return use.node->op == (call.node.op == "ReduceMax" ? "ArgMax" : "ArgMin"); };
  return call.importer.fromPyTorch && call.importer.uses.find(call.node.inputs[0], {}, givesIndex);
}

template <ReduceKind kind>
Value extreme(Call &call) {
  Value input = call.input(0);
  if (isBool(input))
    return call.compare(Predicate::Gt, reduce(call, kind, call.toInts(input)), 0.0);
  Value result = reduce(call, kind, input);
  Dims axes = reducedAxes(call);
  if (!isFloat(input) || sizeOf(input) == 0 || axes.size() != 1 || !choosesOneElement(call))
    return result;
  return call.reshape(best(call, input, axes[0], 1, kind == ReduceKind::Max).first, shapeOf(result));
}

Value topK(Call &call) {
  Value input = call.numbers(0);
  call.ints(1);
  auto [values, indices] =
      best(call, input, call.axisOf(input, -1), int64_t(call.knownScalar(1)), call.flag("largest", true));
  call.setOutput(1, indices, ElementType::I64);
  return values;
}

template <bool largest>
Value indexOfExtreme(Call &call) {
  Value input = call.numbers(0);
  int64_t axis = call.axisOf(input, 0);
  bool takesLast = call.flag("select_last_index");
  Value index = best(call, takesLast ? call.reverse(input, axis) : input, axis, 1, largest).second;
  if (takesLast)
    index = call.sub(double(shapeOf(input)[axis] - 1), index);
  Dims shape(shapeOf(index));
  if (!call.flag("keepdims", true))
    shape.erase(shape.begin() + axis);
  return call.typed(call.reshape(index, shape), ElementType::I64);
}

Value hardmax(Call &call) {
  Value input = call.floats(0);
  int64_t axis = call.axisOf(input, -1);
  Value index = best(call, input, axis, 1, true).second;
  return call.toFloats(call.compare(Predicate::Eq, call.iota(shapeOf(input), axis), index));
}

template <ReduceKind kind>
Value cumulative(Call &call) {
  Value input = call.numbers(0);
  call.ints(1);
  int64_t axis = Call::checkedAxis(int64_t(call.knownScalar(1)), rankOf(input));
  if (sizeOf(input) == 0)
    return input;
  auto directed = [&](Value value) { return call.flag("reverse") ? call.reverse(value, axis) : value; };
  Value last = call.moveAxis(directed(input), axis, -1);
  Value result = scanRows(call, kind, call.reshape(last, {-1, shapeOf(last).back()}), call.flag("exclusive"));
  return directed(call.moveAxis(call.reshape(result, shapeOf(last)), -1, axis));
}

constexpr const char *kReduce = "axes keepdims noop_with_empty_axes";

const Operator kReduceOperators[] = {
    {"ReduceSum", [](Call &c) { return sum(c, c.numbers(0)); }, kReduce},
    {"ReduceMean", mean, kReduce},
    {"ReduceProd", [](Call &c) { return reduce(c, ReduceKind::Prod, c.numbers(0)); }, kReduce},
    {"ReduceMin", extreme<ReduceKind::Min>, kReduce},
    {"ReduceMax", extreme<ReduceKind::Max>, kReduce},
    {"ReduceSumSquare", sumOfSquares, kReduce},
    {"ReduceL1", [](Call &c) { return sum(c, c.unary(UnaryKind::Abs, c.numbers(0))); }, kReduce},
    {"ReduceL2", [](Call &c) { return likeInput(c, c.unary(UnaryKind::Sqrt, c.toFloats(sumOfSquares(c)))); }, kReduce},
    {"ReduceLogSum", [](Call &c) { return likeInput(c, c.unary(UnaryKind::Log, c.toFloats(sum(c, c.numbers(0))))); },
     kReduce},
    {"ReduceLogSumExp",
     [](Call &c) { return likeInput(c, reduce(c, ReduceKind::LogSumExp, c.toFloats(c.numbers(0)))); }, kReduce},
    {"LpNormalization", lpNormalization, "axis p"},
    {"ArgMax", indexOfExtreme<true>, "axis keepdims select_last_index"},
    {"ArgMin", indexOfExtreme<false>, "axis keepdims select_last_index"},
    {"Hardmax", hardmax, "axis"},
    {"TopK", topK, "axis largest sorted"},
    {"CumSum", cumulative<ReduceKind::Sum>, "exclusive reverse"},
    {"CumProd", cumulative<ReduceKind::Prod>, "exclusive reverse"},
};

} // namespace

Value scanRows(Call &call, ReduceKind kind, Value matrix, bool exclusive) {
  // Long rows go in blocks, so the work stays linear.
  constexpr int64_t kBlock = 32;
  int64_t rows = shapeOf(matrix)[0], length = shapeOf(matrix)[1];
  double neutral = kind == ReduceKind::Sum ? 0 : 1;
  if (length <= 2 * kBlock) {
    Value counts = call.compare(exclusive ? Predicate::Lt : Predicate::Le, call.iota({length, length}, 1),
                                call.iota({length, length}, 0));
    return call.reduce(kind, call.select(counts, call.unsqueeze(matrix, 1), neutral), {2});
  }
  int64_t blocks = llvm::divideCeilSigned(length, kBlock);
  Value padded = call.reshape(call.pad(matrix, 1, 0, blocks * kBlock), {rows, blocks, kBlock});
  Value within = scanRows(call, kind, call.reshape(padded, {rows * blocks, kBlock}), exclusive);
  Value earlier = call.unsqueeze(scanRows(call, kind, call.reduce(kind, padded, {2}), true), 2);
  Value result = call.binary(kind == ReduceKind::Sum ? BinaryKind::Add : BinaryKind::Mul,
                             call.reshape(within, shapeOf(padded)), earlier);
  return call.slice(call.reshape(result, {rows, blocks * kBlock}), 1, 0, length);
}

ArrayRef<Operator> reduceOperators() { return kReduceOperators; }

} // namespace hlx::importer
