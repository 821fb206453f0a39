#include "compiler/ir/interpreter/Semantics.h"
#include "runtime/tensor/Encodings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hlx::semantics {
namespace {

/// A shape seen as `[outer, length, inner]` around one axis.
struct AroundAxis {
  AroundAxis(Value value, int64_t axis)
      : outer(product(shapeOf(value).take_front(axis))), length(shapeOf(value)[axis]),
        inner(product(shapeOf(value).drop_front(axis + 1))) {}

  int64_t at(int64_t before, int64_t along, int64_t after = 0) const {
    return (before * length + along) * inner + after;
  }

  int64_t outer, length, inner;
};

Dims stridesOf(ArrayRef<int64_t> shape) {
  Dims strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(shape[axis] == 1 ? 0 : product(shape.drop_front(axis + 1)));
  return strides;
}

/// `result[index] = input[offset + index . strides]`
Elements strided(const Elements &input, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, int64_t offset = 0) {
  Elements result(product(shape));
  Dims index(shape.size(), 0);
  for (double &element : result) {
    element = input[offset];
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < shape[axis])
        break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

Elements constant(ConstantOp op) {
  auto data = cast<mlir::DenseElementsAttr>(op.getValue());
  if (elementOf(op).isF32())
    return {data.value_begin<float>(), data.value_end<float>()};
  if (isInt(op))
    return {data.value_begin<int32_t>(), data.value_end<int32_t>()};
  if (isBool(op))
    return {data.value_begin<bool>(), data.value_end<bool>()};
  Elements result;
  for (const llvm::APFloat &value : data.getValues<llvm::APFloat>())
    result.push_back(value.convertToDouble());
  return result;
}

Elements iota(IotaOp op) {
  AroundAxis axis(op, op.getAxis());
  Elements result(sizeOf(op));
  for (int64_t i = 0; i < std::ssize(result); ++i)
    result[i] = double(i / axis.inner % axis.length);
  return result;
}

Elements random(RandomOp op, const Elements &key) {
  int64_t perExample = product(shapeOf(op).drop_front()), stream = op.getStream();
  Elements result(sizeOf(op));
  bool hasOwnKeys = rankOf(op.getKey()) > 1;
  for (int64_t example = 0; example < shapeOf(op)[0]; ++example) {
    Elements own = ArrayRef(key).slice(hasOwnKeys ? 4 * example : 0, 4).vec();
    for (int64_t i = 0; i < perExample; ++i)
      result[example * perExample + i] = uniform(own, stream, hasOwnKeys ? 0 : example, i);
  }
  return result;
}

Elements transpose(TransposeOp op, const Elements &input) {
  Dims strides = stridesOf(shapeOf(op.getInput()));
  return strided(input, shapeOf(op),
                 Dims(llvm::map_range(op.getPermutation(), [&](int64_t axis) { return strides[axis]; })));
}

Elements dequantize(DequantizeOp op, Operands operands) {
  const Elements &stored = *operands.front();
  ElementType type = findEncoding(op.getEncoding())->storedType;
  if (isBlockType(type)) {
    HostTensor blocks{type, shapeOf(op).vec(), SharedBytes::adopt(std::vector<uint8_t>(stored.begin(), stored.end()))};
    std::vector<float> values = blocks.toFloats();
    return {values.begin(), values.end()};
  }
  Elements values = stored;
  if (!op.getScales())
    return values;
  // Each axis is split in two, and the scales do not change along the second.
  Dims shape, strides;
  ArrayRef<int64_t> scales = shapeOf(op.getScales());
  for (auto [size, count, stride] : llvm::zip(shapeOf(op), scales, stridesOf(scales))) {
    shape.append({count, size / count});
    strides.append({stride, 0});
  }
  for (auto [value, scale] : llvm::zip(values, strided(*operands.back(), shape, strides)))
    value *= scale;
  return values;
}

Elements slice(SliceOp op, const Elements &input) {
  Dims strides = stridesOf(shapeOf(op.getInput()));
  int64_t offset = op.getStart() * strides[op.getAxis()];
  strides[op.getAxis()] *= op.getStride();
  return strided(input, shapeOf(op), strides, offset);
}

/// `whole[start + i * stride] = part[i]` along an axis, where that falls inside.
void place(Elements &whole, AroundAxis to, const Elements &part, AroundAxis from, int64_t start, int64_t stride = 1) {
  for (int64_t outer = 0; outer < from.outer; ++outer)
    for (int64_t i = 0; i < from.length; ++i)
      if (int64_t target = start + i * stride; target >= 0 && target < to.length)
        std::copy_n(part.begin() + from.at(outer, i), from.inner, whole.begin() + to.at(outer, target));
}

Elements pad(PadOp op, const Elements &input) {
  Elements result(sizeOf(op));
  place(result, {op, op.getAxis()}, input, {op.getInput(), op.getAxis()}, op.getStart(), op.getStride());
  return result;
}

Elements concat(ConcatOp op, Operands operands) {
  Elements result(sizeOf(op));
  int64_t start = 0;
  for (auto [input, elements] : llvm::zip(op.getInputs(), operands)) {
    place(result, {op, op.getAxis()}, *elements, {input, op.getAxis()}, start);
    start += shapeOf(input)[op.getAxis()];
  }
  return result;
}

Elements insert(InsertOp op, Elements base, const Elements &update, const Elements &position) {
  AroundAxis to(op, 1), from(op.getUpdate(), 1);
  for (int64_t example = 0; example < from.outer; ++example)
    for (int64_t i = 0; i < from.length; ++i)
      if (int64_t row = int64_t(position[example % position.size()]) + i; row >= 0 && row < to.length)
        std::copy_n(update.begin() + from.at(example, i), from.inner, base.begin() + to.at(example, row));
  return base;
}

double reduceLine(ReduceKind kind, ArrayRef<double> line, bool integers) {
  auto fold = [&](BinaryKind combine, double total) {
    for (double element : line)
      total = applyBinary(combine, total, element, integers);
    return total;
  };
  switch (kind) {
  case ReduceKind::Sum:
    return fold(BinaryKind::Add, 0);
  case ReduceKind::Prod:
    return fold(BinaryKind::Mul, 1);
  case ReduceKind::Min:
    return fold(BinaryKind::Min, integers ? double(INT32_MAX) : HUGE_VAL);
  case ReduceKind::Max:
    return fold(BinaryKind::Max, integers ? double(INT32_MIN) : -HUGE_VAL);
  case ReduceKind::LogSumExp:
    return logSumExp(line);
  }
  llvm_unreachable("unknown reduction");
}

Elements reduce(ReduceOp op, const Elements &input) {
  AroundAxis axis(op.getInput(), op.getAxis());
  ReduceKind kind = op.getKind();
  bool integers = isInt(op);
  Elements result(sizeOf(op)), line(axis.length);
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    for (int64_t along = 0; along < axis.length; ++along)
      line[along] = input[axis.at(i / axis.inner, along, i % axis.inner)];
    result[i] = reduceLine(kind, line, integers);
  }
  return result;
}

/// Adds `lhs[rows, depth] x rhs[depth, :]` to `result[rows, :]`, for half-open ranges of `[M, K] x [K, N]`.
void addProduct(double *result, const double *lhs, const double *rhs, int64_t k, int64_t n,
                std::pair<int64_t, int64_t> rows, std::pair<int64_t, int64_t> depth) {
  for (int64_t row = rows.first; row < rows.second; ++row)
    for (int64_t i = depth.first; i < depth.second; ++i)
      for (int64_t column = 0; column < n; ++column)
        result[row * n + column] += lhs[row * k + i] * rhs[i * n + column];
}

Elements matmul(MatmulOp op, const Elements &lhs, const Elements &rhs) {
  int64_t m = shapeOf(op).drop_back().back(), n = shapeOf(op).back(), k = shapeOf(op.getLhs()).back();
  Elements result(sizeOf(op));
  for (int64_t batch = 0; batch < product(shapeOf(op).drop_back(2)); ++batch)
    addProduct(result.data() + batch * m * n, lhs.data() + batch * m * k, rhs.data() + batch * k * n, k, n, {0, m},
               {0, k});
  return result;
}

Elements fusedMatmul(FusedMatmulOp op, Operands operands) {
  int64_t m = shapeOf(op)[0], n = shapeOf(op)[1];
  Elements result(sizeOf(op));
  auto add = [&](Value lhs, Operands pair, int64_t rows) {
    addProduct(result.data(), pair[0]->data(), pair[1]->data(), shapeOf(lhs)[1], n, {0, rows}, {0, shapeOf(lhs)[1]});
  };
  const Elements *bounds = op.getBounds() ? operands[op.getBoundsMutable()[0].getOperandNumber()] : nullptr;
  add(op.getLhs(), operands.take_front(2), bounds ? std::clamp<int64_t>(int64_t(bounds->back()), 0, m) : m);
  if (op.isInt8())
    for (auto [index, sum] : llvm::enumerate(result))
      sum *= (*operands[2])[index / n] * (*operands[3])[index % n];
  if (op.getThinLhs())
    add(op.getThinLhs(), operands.take_back(2), m);
  return result;
}

Elements groupedMatmul(GroupedMatmulOp op, const Elements &lhs, const Elements &rhs, const Elements &bounds) {
  int64_t m = shapeOf(op.getLhs())[0], k = shapeOf(op.getLhs())[1], n = shapeOf(op).back();
  bool byRows = op.getAxis() == GroupAxis::Rows;
  auto bound = [&](int64_t index) { return std::clamp<int64_t>(int64_t(bounds[index]), 0, byRows ? m : k); };
  Elements result(sizeOf(op));
  for (int64_t group = 0; group + 1 < std::ssize(bounds); ++group) {
    std::pair range(bound(group), bound(group + 1));
    if (byRows)
      addProduct(result.data(), lhs.data(), rhs.data() + group * k * n, k, n, range, {0, k});
    else
      addProduct(result.data() + group * m * n, lhs.data(), rhs.data(), k, n, {0, m}, range);
  }
  return result;
}

/// Calls `visit(position in the table, position in the rows)` for each element that the indices reach.
void forEachIndexed(AroundAxis table, AroundAxis rows, const Elements &indices, auto visit) {
  for (int64_t batch = 0; batch < rows.outer; ++batch)
    for (int64_t row = 0; row < rows.length; ++row)
      if (auto index = int64_t(indices[batch * rows.length + row]); index >= 0 && index < table.length)
        for (int64_t column = 0; column < rows.inner; ++column)
          visit(table.at(batch, index, column), rows.at(batch, row, column));
}

Elements gather(GatherOp op, const Elements &table, const Elements &indices) {
  Elements result(sizeOf(op));
  forEachIndexed({op.getTable(), 1}, {op, 1}, indices, [&](int64_t from, int64_t to) { result[to] = table[from]; });
  return result;
}

Elements scatter(ScatterOp op, Elements base, const Elements &indices, const Elements &updates) {
  ScatterKind kind = op.getKind();
  BinaryKind combine = kind == ScatterKind::Add   ? BinaryKind::Add
                       : kind == ScatterKind::Mul ? BinaryKind::Mul
                       : kind == ScatterKind::Min ? BinaryKind::Min
                                                  : BinaryKind::Max;
  bool integers = isInt(op);
  forEachIndexed({op, 1}, {op.getUpdates(), 1}, indices, [&](int64_t to, int64_t from) {
    base[to] = kind == ScatterKind::Replace ? updates[from] : applyBinary(combine, base[to], updates[from], integers);
  });
  return base;
}

uint32_t mix(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

} // namespace

double uniform(const Elements &key, int64_t stream, int64_t example, int64_t position) {
  auto word = [&](int slot) { return uint32_t(int64_t(key[slot])); };
  uint32_t k = mix(mix(mix(mix(word(0)) + word(1)) + uint32_t(stream)) + word(2) + uint32_t(example));
  return std::ldexp(mix((uint32_t(position) * 0x9e3779b9U) ^ k) >> 8, -24);
}

double logSumExp(ArrayRef<double> values) {
  double largest = reduceLine(ReduceKind::Max, values, false), sum = 0;
  if (!std::isfinite(largest))
    return largest;
  for (double value : values)
    sum += std::exp(value - largest);
  return largest + std::log(sum);
}

Results evaluateUnzip(const Elements &input) {
  Results halves(2);
  for (auto [index, element] : llvm::enumerate(input))
    halves[index / UnzipOp::kColumnsAtATime % 2].push_back(element);
  return halves;
}

Results evaluateTopK(TopKOp op, const Elements &input) {
  int64_t rows = shapeOf(op.getInput())[0], columns = shapeOf(op.getInput())[1], k = shapeOf(op.getValues())[1];
  Results results(2);
  std::vector<int64_t> order(columns);
  for (int64_t row = 0; row < rows; ++row) {
    const double *line = input.data() + row * columns;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](int64_t a, int64_t b) { return std::isnan(line[a]) ? !std::isnan(line[b]) : line[a] > line[b]; });
    for (int64_t column : ArrayRef(order).take_front(k)) {
      results[0].push_back(line[column]);
      results[1].push_back(double(column));
    }
  }
  return results;
}

Elements evaluatePrimitive(Operation *op, Operands operands) {
  if (auto typed = dyn_cast<ConstantOp>(op))
    return constant(typed);
  if (auto typed = dyn_cast<IotaOp>(op))
    return iota(typed);
  if (auto typed = dyn_cast<ConcatOp>(op))
    return concat(typed, operands);
  const Elements &first = *operands.front();
  if (auto view = dyn_cast<ViewOpInterface>(op); view && view.keepsOrder())
    return first;
  if (auto typed = dyn_cast<DequantizeOp>(op))
    return dequantize(typed, operands);
  if (auto typed = dyn_cast<RandomOp>(op))
    return random(typed, first);
  if (auto typed = dyn_cast<TransposeOp>(op))
    return transpose(typed, first);
  if (auto typed = dyn_cast<BroadcastOp>(op))
    return strided(first, shapeOf(typed), stridesOf(shapeOf(typed.getInput())));
  if (auto typed = dyn_cast<SliceOp>(op))
    return slice(typed, first);
  if (auto typed = dyn_cast<PadOp>(op))
    return pad(typed, first);
  if (auto typed = dyn_cast<ReduceOp>(op))
    return reduce(typed, first);
  if (auto typed = dyn_cast<MatmulOp>(op))
    return matmul(typed, first, *operands[1]);
  if (auto typed = dyn_cast<FusedMatmulOp>(op))
    return fusedMatmul(typed, operands);
  if (auto typed = dyn_cast<GroupedMatmulOp>(op))
    return groupedMatmul(typed, first, *operands[1], *operands[2]);
  if (auto typed = dyn_cast<GatherOp>(op))
    return gather(typed, first, *operands[1]);
  if (auto typed = dyn_cast<ScatterOp>(op))
    return scatter(typed, first, *operands[1], *operands[2]);
  return insert(cast<InsertOp>(op), first, *operands[1], *operands[2]);
}

} // namespace hlx::semantics
