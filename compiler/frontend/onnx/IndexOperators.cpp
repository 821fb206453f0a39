// Gathers and scatters. Exporters write plain slices as these too, so known indices that form a box become views.
#include "compiler/frontend/onnx/Operators.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx::importer {
namespace {

/// Known indices beyond this many stay an expression.
constexpr int64_t kMaxInspected = 1 << 22;

/// Rows of a table whose leading axes are `extents`, each row by its flat number.
struct Rows {
  Value indices;
  Dims extents;
  /// The same numbers, if they are known at compile time.
  std::optional<Elements> known;
};

struct Range {
  int64_t start, length, stride;
};

/// One range for each axis, if the known rows are exactly their product in row-major order.
std::optional<SmallVector<Range>> asBox(const Rows &rows) {
  if (!rows.known || rows.known->empty())
    return std::nullopt;
  const Elements &flat = *rows.known;
  SmallVector<Range> box(rows.extents.size());
  Elements expected{0};
  int64_t pitch = 1;
  for (int64_t axis = std::ssize(box) - 1; axis >= 0; pitch *= rows.extents[axis--]) {
    auto coordinate = [&](size_t index) { return int64_t(flat[index]) / pitch % rows.extents[axis]; };
    int64_t start = coordinate(0), span = coordinate(flat.size() - 1) - start;
    int64_t stride = span == 0 || expected.size() >= flat.size() ? 1 : coordinate(expected.size()) - start;
    if (stride == 0 || span / stride < 0 || size_t(span / stride + 1) * expected.size() > flat.size())
      return std::nullopt;
    box[axis] = {start, span / stride + 1, stride};
    Elements inner = std::exchange(expected, {});
    for (int64_t step = 0; step < box[axis].length; ++step)
      for (double offset : inner)
        expected.push_back(double((start + step * stride) * pitch) + offset);
  }
  return expected == flat ? std::optional(box) : std::nullopt;
}

/// The last axis of `tuples` holds one coordinate for each extent. A negative coordinate counts from the end.
Rows locate(Call &call, Value tuples, ArrayRef<int64_t> extents) {
  require(product(extents) < kMaxAxisLength, "the indexed axes have more than 2^31 elements");
  require(product(extents) > 0 || sizeOf(tuples) == 0, "an empty axis cannot be indexed");
  ArrayRef<int64_t> shape = shapeOf(tuples).drop_back();
  Rows rows{{}, Dims(extents)};
  if (const Elements *known = sizeOf(tuples) <= kMaxInspected ? call.importer.constants.evaluate(tuples) : nullptr) {
    rows.known.emplace(product(shape));
    for (auto [index, coordinate] : llvm::enumerate(*known)) {
      auto extent = double(extents[index % extents.size()]);
      if (coordinate < -extent || coordinate >= extent)
        refuse("the index ", int64_t(coordinate), " is outside an axis of size ", int64_t(extent));
      double &row = (*rows.known)[index / extents.size()];
      row = row * extent + (coordinate < 0 ? coordinate + extent : coordinate);
    }
    return rows;
  }
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    Value coordinate = call.reshape(call.slice(tuples, -1, axis, 1), shape);
    call.importer.checks.add(call.node, coordinate, {double(-extent), double(extent - 1)},
                             joined("an index is out of range: the axis takes ", -extent, " to ", extent - 1));
    Value isNegative = call.compare(Predicate::Lt, coordinate, 0.0);
    coordinate = call.select(isNegative, call.add(coordinate, double(extent)), coordinate);
    rows.indices = rows.indices ? call.add(call.mul(rows.indices, double(extent)), coordinate) : coordinate;
  }
  return rows;
}

/// The rows' numbers, in any shape of as many elements.
Value indicesOf(Call &call, const Rows &rows, ArrayRef<int64_t> shape) {
  return rows.known ? call.constant(call.getI32Type(), shape, *rows.known) : call.reshape(rows.indices, shape);
}

/// Makes each axis along which known rows repeat an axis of size one.
Dims dropRepeats(Rows &rows, ArrayRef<int64_t> shape) {
  Dims kept(shape);
  for (size_t axis = 0; axis < kept.size() && rows.known && !rows.known->empty(); ++axis) {
    int64_t inner = product(ArrayRef(kept).drop_front(axis + 1)), block = inner * kept[axis];
    Elements first;
    bool repeats = true;
    for (int64_t index = 0; index < std::ssize(*rows.known) && repeats; ++index) {
      if (index % block < inner)
        first.push_back((*rows.known)[index]);
      repeats = (*rows.known)[index] == first[index / block * inner + index % inner];
    }
    if (repeats) {
      rows.known = std::move(first);
      kept[axis] = 1;
    }
  }
  return kept;
}

/// `data[..., rows, ...]`, where the rows run over the axes from `axis` on and are arranged in `shape`.
Value gatherRows(Call &call, Value data, int64_t axis, Rows rows, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> outer = shapeOf(data).take_front(axis),
                    inner = shapeOf(data).drop_front(axis + rows.extents.size());
  Dims result = joinDims({outer, shape, inner});
  checkShape(result, "the result");
  if (product(result) == 0)
    return call.splat(elementOf(data), result, 0);
  Dims distinct = dropRepeats(rows, shape);
  if (std::optional<SmallVector<Range>> box = asBox(rows)) {
    for (auto [offset, range] : llvm::enumerate(*box))
      data = call.slice(data, axis + offset, range.start, range.length, range.stride);
  } else {
    // With the rows first there is one batch, which keeps the gradient's scatter cheap.
    Value table = call.reshape(data, {product(outer), product(rows.extents), product(inner)});
    Value indices = indicesOf(call, rows, {product(distinct)});
    data = product(outer) == 1 ? call.takeRows(call.reshape(table, shapeOf(table).drop_front()), indices)
                               : call.swapAxes(call.takeRows(call.swapAxes(table, 0, 1), indices), 0, 1);
  }
  return call.broadcast(call.reshape(data, joinDims({outer, distinct, inner})), result);
}

/// PyTorch's `embedding(weight, indices, padding_idx, scale_grad_by_freq)`, whose options change only the gradient.
Value withEmbeddingOptions(Call &call, Value rows) {
  ArrayRef<std::string> arguments = call.node.torch.arguments;
  Value indices = call.input(1), fixed = call.stopGradient(rows);
  if (arguments.size() > 3 && arguments[3] == "True") {
    Value listed = call.reshape(indices, {1, -1}), ones = call.splat(call.getF32Type(), {1, sizeOf(indices), 1}, 1);
    Value zeros = call.splat(call.getF32Type(), {1, shapeOf(call.input(0))[0], 1}, 0);
    Value counts = call.max(call.gather(call.scatter(ScatterKind::Add, zeros, listed, ones), listed), 1.0);
    rows = call.add(fixed, call.div(call.sub(rows, fixed), call.reshape(counts, joinDims({shapeOf(indices), 1}))));
  }
  int padding = -1;
  if (arguments.size() > 2 && llvm::to_integer(arguments[2], padding, 10) && padding >= 0)
    rows = call.select(call.unsqueeze(call.compare(Predicate::Eq, indices, double(padding)), -1), fixed, rows);
  return rows;
}

Value gather(Call &call) {
  Value table = call.input(0);
  int64_t axis = call.axisOf(table, 0);
  Value rows = call.take(table, axis, call.ints(1));
  bool isEmbedding = call.node.torch.isOneOf({"embedding"}) && isFloat(table) && rankOf(table) == 2 && axis == 0;
  return isEmbedding && sizeOf(rows) > 0 ? withEmbeddingOptions(call, rows) : rows;
}

/// The number of axes that each tuple of input 1 indexes.
int64_t tupleLength(Call &call, int64_t batchAxes) {
  Value data = call.input(0), tuples = call.ints(1);
  if (batchAxes < 0 || batchAxes >= rankOf(tuples) || shapeOf(tuples).back() < 1 ||
      batchAxes + shapeOf(tuples).back() > rankOf(data) ||
      shapeOf(data).take_front(batchAxes) != shapeOf(tuples).take_front(batchAxes))
    refuse("the indices ", describe(tuples), " do not suit the data ", describe(data));
  return shapeOf(tuples).back();
}

Value gatherND(Call &call) {
  Value data = call.input(0), tuples = call.ints(1);
  int64_t batchAxes = call.integer("batch_dims", 0), length = tupleLength(call, batchAxes);
  Rows rows = locate(call, tuples, shapeOf(data).slice(batchAxes, length));
  ArrayRef<int64_t> shape = shapeOf(tuples).drop_back(), inner = shapeOf(data).drop_front(batchAxes + length);
  if (batchAxes == 0)
    return gatherRows(call, data, 0, rows, shape);
  int64_t batch = product(shape.take_front(batchAxes));
  checkShape(joinDims({shape, inner}), "the result");
  Value found = call.gather(call.reshape(data, {batch, product(rows.extents), product(inner)}),
                            indicesOf(call, rows, {batch, product(shape.drop_front(batchAxes))}));
  return call.reshape(found, joinDims({shape, inner}));
}

/// Brings the operands of GatherElements and ScatterElements to `[batch, rows, channels]`. The channels are the axes
/// along which the indices were only expanded.
class ElementLayout {
public:
  ElementLayout(Call &call, Value data, Value indices)
      : call(call), axis(call.axisOf(data, 0)), shape(shapeOf(indices)) {
    bool fits = rankOf(indices) == rankOf(data);
    for (int64_t other = 0; fits && other < rankOf(data); ++other)
      fits = other == axis || shape[other] <= shapeOf(data)[other];
    if (!fits)
      refuse("the indices ", describe(indices), " do not suit the data ", describe(data));
    while (auto expanded = indices.getDefiningOp<BroadcastOp>())
      indices = expanded.getInput();
    indices = call.broadcast(indices, withSize(shapeOf(indices), axis, shape[axis]));
    Dims channelAxes;
    for (int64_t other = 0; other < rankOf(data); ++other) {
      if (other == axis)
        continue;
      bool isChannel = shapeOf(indices)[other] == 1;
      (isChannel ? channelAxes : order).push_back(other);
      (isChannel ? channels : batch) *= shape[other];
    }
    order = joinDims({order, axis, channelAxes});
    Value tuples = call.unsqueeze(call.transpose(indices, order), -1);
    rows = indicesOf(call, locate(call, tuples, shapeOf(data)[axis]), {batch, shape[axis]});
  }

  /// Keeps only the part that the indices reach.
  Value pack(Value value) const {
    for (auto [other, size] : llvm::enumerate(shape))
      if (int64_t(other) != axis)
        value = call.slice(value, other, 0, size);
    return call.reshape(call.transpose(value, order), {batch, shapeOf(value)[axis], channels});
  }

  Value unpack(Value packed) const {
    Dims sizes, inverse(order.size());
    for (auto [position, from] : llvm::enumerate(order)) {
      sizes.push_back(from == axis ? shapeOf(packed)[1] : shape[from]);
      inverse[from] = int64_t(position);
    }
    return call.transpose(call.reshape(packed, sizes), inverse);
  }

  Value rows;

private:
  Call &call;
  int64_t axis, batch = 1, channels = 1;
  Dims shape, order;
};

Value gatherElements(Call &call) {
  ElementLayout layout(call, call.input(0), call.ints(1));
  return layout.unpack(call.gather(layout.pack(call.input(0)), layout.rows));
}

ScatterKind reductionOf(Call &call) {
  StringRef name = call.choice("reduction", {"none", "add", "mul", "min", "max"});
  return name == "none" ? ScatterKind::Replace : *symbolizeScatterKind(name);
}

Value scatter(Call &call, Value base, Value indices, Value updates) {
  if (!isBool(base))
    return call.scatter(reductionOf(call), base, indices, updates);
  return call.convert(scatter(call, call.toInts(base), indices, call.toInts(updates)), call.getI1Type());
}

/// `base`, with `part` in place of the box.
Value replaceBox(Call &call, Value base, ArrayRef<Range> box, Value part) {
  Value inside;
  for (auto [axis, range] : llvm::enumerate(box)) {
    int64_t size = shapeOf(base)[axis];
    if (range.length == size && range.stride == 1)
      continue;
    part = call.pad(part, axis, range.start, size, range.stride);
    Value marks = call.splat(call.getI32Type(), withSize(Dims(rankOf(base), 1), axis, range.length), 1);
    marks = call.compare(Predicate::Ne, call.pad(marks, axis, range.start, size, range.stride), 0.0);
    inside = inside ? call.both(inside, marks) : marks;
  }
  return inside ? call.select(inside, part, base) : part;
}

Value scatterElements(Call &call) {
  Value data = call.input(0), updates = call.inputLike(2, data);
  ElementLayout layout(call, data, call.ints(1));
  Call::requireShape(updates, shapeOf(call.input(1)), "the updates");
  if (sizeOf(updates) == 0)
    return data;
  Value part = layout.unpack(scatter(call, layout.pack(data), layout.rows, layout.pack(updates)));
  auto corner = llvm::map_to_vector(shapeOf(part), [](int64_t size) { return Range{0, size, 1}; });
  return replaceBox(call, data, corner, part);
}

Value scatterND(Call &call) {
  Value data = call.input(0), tuples = call.ints(1), updates = call.inputLike(2, data);
  int64_t length = tupleLength(call, 0), count = product(shapeOf(tuples).drop_back());
  ArrayRef<int64_t> inner = shapeOf(data).drop_front(length);
  Call::requireShape(updates, joinDims({shapeOf(tuples).drop_back(), inner}), "the updates");
  if (sizeOf(updates) == 0)
    return data;
  Rows rows = locate(call, tuples, shapeOf(data).take_front(length));
  if (auto box = reductionOf(call) == ScatterKind::Replace ? asBox(rows) : std::nullopt) {
    Dims lengths(llvm::map_range(*box, [](Range range) { return range.length; }));
    return replaceBox(call, data, *box, call.reshape(updates, joinDims({lengths, inner})));
  }
  Value result = scatter(call, call.reshape(data, {1, product(rows.extents), product(inner)}),
                         indicesOf(call, rows, {1, count}), call.reshape(updates, {1, count, product(inner)}));
  return call.reshape(result, shapeOf(data));
}

Value oneHot(Call &call) {
  Value indices = call.toInts(call.numbers(0)), values = call.input(2);
  double depth = std::trunc(call.knownScalar(1));
  require(depth >= 1 && depth < double(kMaxAxisLength), "the depth must be positive, but is ", depth);
  Call::requireShape(values, {2}, "the values");
  int64_t axis = Call::checkedAxis(call.integer("axis", -1), rankOf(indices) + 1);
  indices =
      call.unsqueeze(call.select(call.compare(Predicate::Lt, indices, 0.0), call.add(indices, depth), indices), axis);
  Dims shape = withSize(shapeOf(indices), axis, int64_t(depth));
  checkShape(shape, "the result");
  Value isHot = call.compare(Predicate::Eq, call.iota(shape, axis), indices);
  return call.typed(call.select(isHot, call.element(values, 1), call.element(values, 0)), call.operand(2).type);
}

/// The flat positions of an input's elements that are not zero.
Elements knownNonZero(Call &call, size_t index) {
  Elements positions;
  for (auto [position, value] : llvm::enumerate(call.known(index)))
    if (value != 0)
      positions.push_back(double(position));
  return positions;
}

/// The flat positions of the elements that are not zero, and then zeros.
Value paddedNonZero(Call &call) {
  int64_t size = sizeOf(call.input(0));
  require(size < kMaxAxisLength, "the input has more than 2^31 elements");
  Value isListed = call.reshape(call.convert(call.input(0), call.getI1Type()), {1, size});
  Value places = call.select(isListed, scanRows(call, ReduceKind::Sum, call.toInts(isListed), true), -1.0);
  // An axis of size one could not be told from any other.
  Value zeros = call.splat(call.getI32Type(), {1, std::max<int64_t>(size, 2), 1}, 0);
  Value positions = call.scatter(ScatterKind::Replace, zeros, places, call.iota({1, size, 1}, 1));
  call.importer.paddedLists.add({call.node.name, positions, call.sumAll(call.toInts(isListed))});
  return call.reshape(positions, {1, -1});
}

Value nonZero(Call &call) {
  ArrayRef<int64_t> shape = shapeOf(call.input(0));
  require(!shape.empty(), "the input is a scalar");
  Value positions;
  if (call.importer.constants.isConstant(call.input(0))) {
    Elements known = knownNonZero(call, 0);
    positions = call.constant(call.getI32Type(), {1, std::ssize(known)}, known);
  } else {
    positions = paddedNonZero(call);
  }
  SmallVector<Value> coordinates;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    Value steps = call.div(positions, double(product(shape.drop_front(axis + 1))));
    coordinates.push_back(call.binary(BinaryKind::Rem, steps, double(size)));
  }
  return call.typed(call.concat(coordinates, 0), ElementType::I64);
}

Value compress(Call &call) {
  Value data = call.attribute<int64_t>("axis") ? call.input(0) : call.reshape(call.input(0), {sizeOf(call.input(0))});
  Elements kept = knownNonZero(call, 1);
  return call.take(data, call.axisOf(data, 0), call.constant(call.getI32Type(), {std::ssize(kept)}, kept));
}

const Operator kIndexOperators[] = {
    {"Gather", gather, "axis"},
    {"GatherElements", gatherElements, "axis"},
    {"GatherND", gatherND, "batch_dims"},
    {"ScatterElements", scatterElements, "axis reduction"},
    {"ScatterND", scatterND, "reduction"},
    {"OneHot", oneHot, "axis"},
    {"NonZero", nonZero},
    {"Compress", compress, "axis"},
};

} // namespace

Value Call::take(Value data, int64_t axis, Value indices) {
  return gatherRows(*this, data, axis, locate(*this, unsqueeze(indices, -1), shapeOf(data)[axis]), shapeOf(indices));
}

ArrayRef<Operator> indexOperators() { return kIndexOperators; }

} // namespace hlx::importer
