#include "compiler/ir/Builder.h"

#include "compiler/ir/Queries.h"

#include <algorithm>
#include <limits>

namespace hlx {
namespace {

int64_t positive(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

RankedTensorType reshaped(Value like, ArrayRef<int64_t> shape) { return RankedTensorType::get(shape, elementOf(like)); }

RankedTensorType resized(Value like, int64_t axis, int64_t size) {
  Dims shape(shapeOf(like));
  shape[axis] = size;
  return reshaped(like, shape);
}

Dims commonShape(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  std::optional<Dims> shape = broadcastShapes(lhs, rhs);
  assert(shape && "shapes do not broadcast");
  return *shape;
}

Dims followedBy(ArrayRef<int64_t> front, ArrayRef<int64_t> back) {
  Dims shape(front);
  shape.append(back.begin(), back.end());
  return shape;
}

mlir::FloatAttr realAttr(mlir::Builder &builder, std::optional<double> value) {
  return value ? builder.getF64FloatAttr(*value) : nullptr;
}

mlir::IntegerAttr intAttr(mlir::Builder &builder, std::optional<int64_t> value) {
  return value ? builder.getI64IntegerAttr(*value) : nullptr;
}

mlir::DenseElementsAttr denseAttr(RankedTensorType type, ArrayRef<double> values) {
  if (auto real = dyn_cast<mlir::FloatType>(type.getElementType()))
    return mlir::DenseElementsAttr::get(type, llvm::map_to_vector(values, [&](double value) {
                                          llvm::APFloat rounded(value);
                                          bool inexact = false;
                                          rounded.convert(real.getFloatSemantics(), llvm::APFloat::rmNearestTiesToEven,
                                                          &inexact);
                                          return rounded;
                                        }));
  if (type.getElementType().isInteger(1))
    return mlir::DenseElementsAttr::get(type, llvm::map_to_vector(values, [](double value) { return value != 0; }));
  using Limits = std::numeric_limits<int32_t>;
  auto saturate = [](double value) { return int32_t(std::clamp<double>(value, Limits::min(), Limits::max())); };
  return mlir::DenseElementsAttr::get(type, ArrayRef<int32_t>(llvm::map_to_vector(values, saturate)));
}

} // namespace

std::optional<Dims> broadcastShapes(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  Dims shape(lhs);
  for (auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(rhs))) {
    if (size == 1)
      size = other;
    else if (other != 1 && other != size)
      return std::nullopt;
  }
  return shape;
}

Dims joinDims(std::initializer_list<ArrayRef<int64_t>> parts) {
  Dims result;
  for (ArrayRef<int64_t> part : parts)
    result.append(part.begin(), part.end());
  return result;
}

std::optional<double> splatValue(Value value) {
  value = beforeViews(value);
  for (auto cast = value.getDefiningOp<CastOp>(); cast && isFloat(cast) && isFloat(cast.getInput());
       cast = value.getDefiningOp<CastOp>())
    value = beforeViews(cast.getInput());
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant || !constant.getValue().isSplat())
    return std::nullopt;
  auto data = cast<mlir::DenseElementsAttr>(constant.getValue());
  if (isFloat(constant))
    return data.getSplatValue<llvm::APFloat>().convertToDouble();
  return isBool(constant) ? double(data.getSplatValue<bool>()) : double(data.getSplatValue<int32_t>());
}

Value Builder::read(BufferOp buffer) { return make<ReadOp>(buffer.getType(), buffer.getSymName()); }

void Builder::write(BufferOp buffer, Value value) { make<WriteOp>(buffer.getSymName(), value); }

Value Builder::splat(Type element, ArrayRef<int64_t> shape, double value) {
  return constant(element, shape, product(shape) == 0 ? ArrayRef<double>() : ArrayRef(value));
}

Value Builder::constant(Type element, ArrayRef<int64_t> shape, ArrayRef<double> values) {
  auto type = RankedTensorType::get(shape, element);
  return make<ConstantOp>(type, denseAttr(type, values));
}

Value Builder::iota(ArrayRef<int64_t> shape, int64_t axis) {
  return make<IotaOp>(RankedTensorType::get(shape, getI32Type()), positive(axis, std::ssize(shape)));
}

Value Builder::random(Value key, ArrayRef<int64_t> shape, int64_t stream) {
  return make<RandomOp>(RankedTensorType::get(shape, getF32Type()), key, stream);
}

Value Builder::unary(UnaryKind kind, Value input) { return make<UnaryOp>(input.getType(), kind, input); }

Value Builder::binary(BinaryKind kind, Value lhs, Value rhs) {
  Dims shape = commonShape(shapeOf(lhs), shapeOf(rhs));
  lhs = broadcast(lhs, shape);
  return make<BinaryOp>(lhs.getType(), kind, lhs, broadcast(rhs, shape));
}

Value Builder::compare(Predicate predicate, Value lhs, Value rhs) {
  Dims shape = commonShape(shapeOf(lhs), shapeOf(rhs));
  lhs = broadcast(lhs, shape);
  return make<CompareOp>(RankedTensorType::get(shape, getI1Type()), predicate, lhs, broadcast(rhs, shape));
}

Value Builder::select(Value condition, Value onTrue, Value onFalse) {
  Dims shape = commonShape(shapeOf(condition), commonShape(shapeOf(onTrue), shapeOf(onFalse)));
  condition = broadcast(condition, shape);
  onTrue = broadcast(onTrue, shape);
  return make<SelectOp>(onTrue.getType(), condition, onTrue, broadcast(onFalse, shape));
}

Value Builder::convert(Value input, Type element) {
  if (elementOf(input) == element)
    return input;
  return make<CastOp>(RankedTensorType::get(shapeOf(input), element), input);
}

Value Builder::reshape(Value input, ArrayRef<int64_t> shape) {
  Dims sizes(shape);
  if (auto *unknown = llvm::find(sizes, -1); unknown != sizes.end()) {
    *unknown = 1;
    *unknown = sizeOf(input) / std::max<int64_t>(product(sizes), 1);
  }
  if (shapeOf(input) == ArrayRef(sizes))
    return input;
  if (auto earlier = input.getDefiningOp<ReshapeOp>())
    return reshape(earlier.getInput(), sizes);
  return make<ReshapeOp>(reshaped(input, sizes), input);
}

Value Builder::unsqueeze(Value input, int64_t axis) {
  Dims shape(shapeOf(input));
  shape.insert(shape.begin() + positive(axis, rankOf(input) + 1), 1);
  return reshape(input, shape);
}

Value Builder::transpose(Value input, ArrayRef<int64_t> permutation) {
  if (llvm::is_sorted(permutation))
    return input;
  auto picked = [&](ArrayRef<int64_t> from) {
    return Dims(llvm::map_range(permutation, [&](int64_t axis) { return from[axis]; }));
  };
  if (auto earlier = input.getDefiningOp<TransposeOp>())
    return transpose(earlier.getInput(), picked(earlier.getPermutation()));
  return make<TransposeOp>(reshaped(input, picked(shapeOf(input))), input, permutation);
}

Value Builder::swapAxes(Value input, int64_t first, int64_t second) {
  int64_t rank = rankOf(input);
  auto permutation = llvm::to_vector(llvm::seq(rank));
  std::swap(permutation[positive(first, rank)], permutation[positive(second, rank)]);
  return transpose(input, permutation);
}

Value Builder::moveAxis(Value input, int64_t from, int64_t to) {
  int64_t rank = rankOf(input);
  auto permutation = llvm::to_vector(llvm::seq(rank));
  permutation.erase(permutation.begin() + positive(from, rank));
  permutation.insert(permutation.begin() + positive(to, rank), positive(from, rank));
  return transpose(input, permutation);
}

Value Builder::broadcast(Value input, ArrayRef<int64_t> shape) {
  if (shapeOf(input) == shape)
    return input;
  if (std::optional<double> value = splatValue(input))
    return splat(elementOf(input), shape, *value);
  input = reshape(input, followedBy(Dims(shape.size() - rankOf(input), 1), shapeOf(input)));
  return shapeOf(input) == shape ? input : make<BroadcastOp>(reshaped(input, shape), input);
}

Value Builder::slice(Value input, int64_t axis, int64_t start, int64_t length, int64_t stride) {
  axis = positive(axis, rankOf(input));
  if (length == shapeOf(input)[axis] && stride == 1)
    return input;
  return make<SliceOp>(resized(input, axis, length), input, axis, start, stride);
}

Value Builder::reverse(Value input, int64_t axis) {
  int64_t length = shapeOf(input)[axis];
  return length <= 1 ? input : slice(input, axis, length - 1, length, -1);
}

Value Builder::pad(Value input, int64_t axis, int64_t start, int64_t length, int64_t stride) {
  axis = positive(axis, rankOf(input));
  if (length == shapeOf(input)[axis] && stride == 1)
    return input;
  return make<PadOp>(resized(input, axis, length), input, axis, start, stride);
}

Value Builder::concat(ValueRange inputs, int64_t axis) {
  if (inputs.size() == 1)
    return inputs.front();
  axis = positive(axis, rankOf(inputs.front()));
  int64_t total = 0;
  for (Value input : inputs)
    total += shapeOf(input)[axis];
  return make<ConcatOp>(resized(inputs.front(), axis, total), inputs, axis);
}

Value Builder::reduce(ReduceKind kind, Value input, ArrayRef<int64_t> axes, bool keepAxes) {
  ArrayRef<int64_t> shape = shapeOf(input);
  Dims kept, reduced, result;
  int64_t length = 1;
  for (int64_t axis = 0; axis < rankOf(input); ++axis) {
    bool isReduced = llvm::is_contained(axes, axis) || llvm::is_contained(axes, axis - rankOf(input));
    if (!isReduced || keepAxes)
      result.push_back(isReduced ? 1 : shape[axis]);
    (isReduced && shape[axis] != 1 ? reduced : kept).push_back(axis);
    length *= isReduced ? shape[axis] : 1;
  }
  if (reduced.empty())
    return reshape(input, result);

  // The reduced axes gather where the last of them is, so that a reduction of the last axis stays one.
  int64_t position = reduced.back() + 1 - std::ssize(reduced);
  Dims order = kept, keptShape(llvm::map_range(kept, [&](int64_t axis) { return shape[axis]; })), merged = keptShape;
  order.insert(order.begin() + position, reduced.begin(), reduced.end());
  merged.insert(merged.begin() + position, length);
  Value operand = reshape(transpose(input, order), merged);
  return reshape(make<ReduceOp>(reshaped(input, keptShape), kind, operand, position), result);
}

Value Builder::mean(Value input, ArrayRef<int64_t> axes, bool keepAxes) {
  double count = 1;
  for (int64_t axis : axes)
    count *= double(shapeOf(input)[positive(axis, rankOf(input))]);
  return div(sum(input, axes, keepAxes), count);
}

Value Builder::matmul(Value lhs, Value rhs) {
  ArrayRef<int64_t> left = shapeOf(lhs), right = shapeOf(rhs);
  int64_t m = left[left.size() - 2], k = left.back(), n = right.back();
  Dims batch = commonShape(left.drop_back(2), right.drop_back(2)), result = followedBy(batch, {m, n});
  int64_t count = product(batch);
  if (product(right.drop_back(2)) == 1) {
    Value rows = reshape(lhs, {count * m, k});
    return reshape(make<MatmulOp>(reshaped(lhs, {count * m, n}), rows, reshape(rhs, {k, n})), result);
  }
  lhs = reshape(broadcast(lhs, followedBy(batch, {m, k})), {count, m, k});
  rhs = reshape(broadcast(rhs, followedBy(batch, {k, n})), {count, k, n});
  return reshape(make<MatmulOp>(reshaped(lhs, {count, m, n}), lhs, rhs), result);
}

Value Builder::groupedMatmul(GroupAxis axis, Value lhs, Value rhs, Value bounds) {
  Dims shape{shapeOf(lhs)[0], shapeOf(rhs).back()};
  if (axis == GroupAxis::Depth)
    shape.insert(shape.begin(), sizeOf(bounds) - 1);
  return make<GroupedMatmulOp>(reshaped(lhs, shape), axis, lhs, rhs, bounds);
}

Value Builder::int8Matmul(const QuantizedRows &lhs, const QuantizedRows &transposedRhs, Type element, Value bounds) {
  auto type = RankedTensorType::get({sizeOf(lhs.scales), sizeOf(transposedRhs.scales)}, element);
  return make<FusedMatmulOp>(type, lhs.integers, swapAxes(transposedRhs.integers, 0, 1), lhs.scales,
                             transposedRhs.scales, bounds, Value(), Value());
}

QuantizedRows Builder::quantize(Value rows, bool byColumns) {
  int64_t count = shapeOf(rows)[0], depth = int64_t(llvm::alignTo(shapeOf(rows)[1], QuantizeRowsOp::kRotation));
  auto integers = RankedTensorType::get({count, depth}, getI8Type());
  auto scales = RankedTensorType::get({count}, getF32Type());
  Operation *op = byColumns ? make<QuantizeColumnsOp>(integers, scales, pad(swapAxes(rows, 0, 1), 0, 0, depth), Value())
                            : make<QuantizeRowsOp>(integers, scales, pad(rows, 1, 0, depth)).getOperation();
  return {op->getResult(0), op->getResult(1)};
}

Value Builder::gather(Value table, Value indices) {
  return make<GatherOp>(resized(table, 1, shapeOf(indices)[1]), table, indices);
}

Value Builder::takeRows(Value table, Value indices) {
  ArrayRef<int64_t> row = shapeOf(table).drop_front();
  Value rows = reshape(table, {1, shapeOf(table)[0], product(row)});
  return reshape(gather(rows, reshape(indices, {1, sizeOf(indices)})), followedBy(shapeOf(indices), row));
}

Value Builder::scatter(ScatterKind kind, Value base, Value indices, Value updates) {
  return make<ScatterOp>(base.getType(), kind, base, indices, updates);
}

std::pair<Value, Value> Builder::topK(Value input, int64_t k) {
  ArrayRef<int64_t> outer = shapeOf(input).drop_back();
  RankedTensorType values = reshaped(input, {product(outer), k});
  auto op = make<TopKOp>(values, values.clone(getI32Type()), reshape(input, {product(outer), shapeOf(input).back()}));
  return {reshape(op.getValues(), followedBy(outer, {k})), reshape(op.getIndices(), followedBy(outer, {k}))};
}

Value Builder::softmax(Value input) { return make<SoftmaxOp>(input.getType(), input); }

NormOp Builder::norm(NormKind kind, Value input, double epsilon) {
  return make<NormOp>(input.getType(), reshaped(input, shapeOf(input).drop_back()),
                      NormKindAttr::get(getContext(), kind), input, getF64FloatAttr(epsilon));
}

CrossEntropyOp Builder::crossEntropy(Value logits, Value labels) {
  RankedTensorType rows = reshaped(logits, shapeOf(labels));
  return make<CrossEntropyOp>(rows, rows, logits, labels);
}

AttentionOp Builder::attention(Value query, Value key, Value value, const AttentionOptions &options) {
  ArrayRef<int64_t> q = shapeOf(query);
  Value bias = options.bias ? broadcast(options.bias, {q[0], q[2], q[1], shapeOf(key)[1]}) : Value();
  return make<AttentionOp>(
      resized(query, 3, shapeOf(value)[3]), RankedTensorType::get({q[0], q[2], q[1], 2}, getF32Type()), query, key,
      value, bias, options.position, options.dropoutRate, options.randomKey, options.firstKey,
      getF64FloatAttr(options.scale), realAttr(*this, options.softcap), intAttr(*this, options.ahead),
      intAttr(*this, options.behind), getI64IntegerAttr(options.stream));
}

AttentionGradOp Builder::attentionGrad(AttentionOp forward, Value outputGrad) {
  Value query = forward.getQuery(), key = forward.getKey(), value = forward.getValue();
  return make<AttentionGradOp>(query.getType(), key.getType(), value.getType(), query, key, value, forward.getResult(),
                               forward.getLogSum(), outputGrad, forward.getBias(), forward.getPosition(),
                               forward.getDropoutRate(), forward.getRandomKey(), forward.getFirstKey(),
                               forward.getScaleAttr(), forward.getSoftcapAttr(), forward.getAheadAttr(),
                               forward.getBehindAttr(), getI64IntegerAttr(forward.getStream()));
}

} // namespace hlx
