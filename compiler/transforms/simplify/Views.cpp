// Rules for ops that only move elements. Broadcasts move to the end of a chain, so the other views see fewer elements.
#include "compiler/transforms/simplify/Rules.h"
#include "compiler/transforms/simplify/Simplify.h"

namespace hlx::rules {
namespace {

Dims withoutOnes(ArrayRef<int64_t> shape) {
  return Dims(llvm::make_filter_range(shape, [](int64_t size) { return size != 1; }));
}

/// If each axis of `merged` is a run of whole axes of `shape`, those runs.
std::optional<SmallVector<Dims>> mergedAxes(ArrayRef<int64_t> shape, ArrayRef<int64_t> merged) {
  SmallVector<Dims> runs(merged.size());
  int64_t axis = 0;
  for (auto [index, size] : llvm::enumerate(merged)) {
    int64_t covered = 1;
    for (; axis < std::ssize(shape) && (covered < size || index + 1 == merged.size()); ++axis) {
      covered *= shape[axis];
      runs[index].push_back(axis);
    }
    if (covered != size)
      return std::nullopt;
  }
  return runs;
}

/// split(transpose(merge(x))) => transpose(x), if the split undoes the merge.
Value transposeUnmerged(Builder &b, TransposeOp transpose, ArrayRef<int64_t> shape) {
  auto merge = transpose.getInput().getDefiningOp<ReshapeOp>();
  auto runs = merge ? mergedAxes(shapeOf(merge.getInput()), shapeOf(merge)) : std::nullopt;
  if (!runs)
    return {};
  Dims permutation;
  for (int64_t axis : transpose.getPermutation())
    permutation.append((*runs)[axis]);
  Dims sizes(llvm::map_range(permutation, [&](int64_t axis) { return shapeOf(merge.getInput())[axis]; }));
  if (withoutOnes(sizes) != withoutOnes(shape))
    return {};
  return b.reshape(b.transpose(merge.getInput(), permutation), shape);
}

bool keepsLastAxis(ReshapeOp op) {
  return rankOf(op) > 0 && rankOf(op.getInput()) > 0 && shapeOf(op).back() == shapeOf(op.getInput()).back();
}

Value simplifyReshape(Builder &b, ReshapeOp op) {
  Value input = op.getInput();
  if (input.getType() == op.getType())
    return input;
  if (auto earlier = input.getDefiningOp<ReshapeOp>())
    return b.reshape(earlier.getInput(), shapeOf(op));
  if (auto broadcast = input.getDefiningOp<BroadcastOp>())
    if (std::optional<Dims> source = broadcastSourceIn(broadcast, shapeOf(op)))
      return b.broadcast(b.reshape(broadcast.getInput(), *source), shapeOf(op));
  if (auto transpose = input.getDefiningOp<TransposeOp>())
    return transposeUnmerged(b, transpose, shapeOf(op));
  // Softmax and top-k make one kernel only if nothing stands between them.
  if (auto softmax = input.getDefiningOp<SoftmaxOp>();
      softmax && input.hasOneUse() && keepsLastAxis(op) && llvm::any_of(op->getUsers(), llvm::IsaPred<TopKOp>)) {
    b.location = softmax.getLoc();
    return rebuild(b, softmax, b.reshape(softmax.getInput(), shapeOf(op)), shapeOf(op));
  }
  return {};
}

Value simplifyTranspose(Builder &b, TransposeOp op) {
  Value input = op.getInput();
  auto moved = llvm::filter_to_vector(op.getPermutation(), [&](int64_t axis) { return shapeOf(input)[axis] != 1; });
  if (llvm::is_sorted(moved))
    return b.reshape(input, shapeOf(op));
  if (input.getDefiningOp<TransposeOp>())
    return b.transpose(input, op.getPermutation());
  if (auto broadcast = input.getDefiningOp<BroadcastOp>())
    return b.broadcast(b.transpose(broadcast.getInput(), op.getPermutation()), shapeOf(op));
  return {};
}

Value simplifyBroadcast(Builder &b, BroadcastOp op) {
  if (op.getInput().getType() == op.getType())
    return op.getInput();
  auto earlier = op.getInput().getDefiningOp<BroadcastOp>();
  return earlier ? b.broadcast(earlier.getInput(), shapeOf(op)) : Value();
}

Value simplifySlice(Builder &b, SliceOp op) {
  Value input = op.getInput();
  int64_t axis = op.getAxis(), start = op.getStart(), stride = op.getStride(), length = shapeOf(op)[axis];
  if ((length == shapeOf(input)[axis] && stride == 1) || (length == 1 && stride != 1))
    return b.slice(input, axis, start, length);
  if (auto earlier = input.getDefiningOp<SliceOp>(); earlier && earlier.getAxis() == axis)
    return b.slice(earlier.getInput(), axis, earlier.getStart() + start * earlier.getStride(), length,
                   stride * earlier.getStride());
  if (auto pad = input.getDefiningOp<PadOp>(); pad && pad.getAxis() == axis && pad.getStart() == start &&
                                               pad.getStride() == stride && pad.getInput().getType() == op.getType())
    return pad.getInput();
  if (auto broadcast = input.getDefiningOp<BroadcastOp>()) {
    Value source = broadcast.getInput();
    return b.broadcast(shapeOf(source)[axis] == 1 ? source : b.slice(source, axis, start, length, stride), shapeOf(op));
  }
  if (auto concat = input.getDefiningOp<ConcatOp>(); concat && concat.getAxis() == axis)
    for (Value part : concat.getInputs()) {
      int64_t size = shapeOf(part)[axis], last = start + (length - 1) * stride;
      if (std::min(start, last) >= 0 && std::max(start, last) < size)
        return b.slice(part, axis, start, length, stride);
      start -= size;
    }
  return {};
}

/// Opens inner concats along the same axis, and joins neighbouring slices of one tensor.
Value simplifyConcat(Builder &b, ConcatOp op) {
  // Without a bound, a long chain of concats would take quadratic time.
  constexpr unsigned kMaxOpened = 16;
  int64_t axis = op.getAxis();
  SmallVector<Value> parts;
  for (Value input : op.getInputs()) {
    auto inner = input.getDefiningOp<ConcatOp>();
    if (Value both = parts.empty() ? Value() : joinSlices(b, parts.back(), input, axis))
      parts.back() = both;
    else if (inner && inner.getAxis() == axis && input.hasOneUse() && inner->getNumOperands() <= kMaxOpened)
      llvm::append_range(parts, inner.getInputs());
    else
      parts.push_back(input);
  }
  return parts.size() == 1 || !llvm::equal(parts, op.getInputs()) ? b.concat(parts, axis) : Value();
}

bool reorders(Operation *op) { return rearranges(op) && !cast<ViewOpInterface>(op).keepsOrder(); }

Value sinkPastElementwise(Builder &b, Operation *op) {
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(result);
  for (Value operand : op->getOperands())
    if (auto reshape = operand.getDefiningOp<ReshapeOp>(); reshape && rankOf(reshape.getInput()) < std::ssize(shape) &&
                                                           rankOf(reshape.getInput()) >= 2 &&
                                                           !reorders(reshape.getInput().getDefiningOp()))
      shape = shapeOf(reshape.getInput());
  // An operand whose index would need a division in the new shape keeps the op where it is.
  auto followsFreely = [&](Value operand) {
    if (auto broadcast = operand.getDefiningOp<BroadcastOp>())
      return broadcastSourceIn(broadcast, shape).has_value();
    Operation *source = operand.getDefiningOp();
    return !reorders(source) && !isa<AlongAxisOpInterface>(source) && !isa<IotaOp>(source);
  };
  if (shape == shapeOf(result) || !llvm::all_of(op->getOperands(), followsFreely))
    return {};
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return b.reshape(operand, shape); });
  return b.reshape(rebuild(b, op, operands, shape), shapeOf(result));
}

/// Whether the value is a tensor whose last axis has moved to the place of ONNX's channels.
bool isChannelsFirstView(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  ArrayRef<int64_t> order = transpose ? transpose.getPermutation() : ArrayRef<int64_t>();
  return order.size() > 2 && order[0] == 0 && order[1] + 1 == rankOf(value) && llvm::is_sorted(order.drop_front(2));
}

/// f(channels_first(x), y) => channels_first(f(x, channels_last(y))), so that f walks x in the order of its memory.
Value sinkChannelsFirst(Builder &b, Operation *op) {
  auto concat = dyn_cast<ConcatOp>(op);
  auto followsFreely = [](Value operand) {
    return isChannelsFirstView(operand) || operand.getDefiningOp<BroadcastOp>() || splatValue(operand);
  };
  if (!(concat ? concat.getAxis() == 1 : isElementwise(op)) || llvm::none_of(op->getOperands(), isChannelsFirstView) ||
      !llvm::all_of(op->getOperands(), followsFreely))
    return {};
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return b.moveAxis(operand, 1, -1); });
  return b.moveAxis(concat ? b.concat(operands, -1) : rebuild(b, op, operands, shapeOf(operands.front())), -1, 1);
}

/// A shape of lower rank and the same rows for a norm or softmax, or none. The sum of a model's embeddings comes from
/// no reshape, so the first norm starts the matrix form by itself.
Dims flatterShapeFor(ReductionOpInterface op) {
  Value input = op.getReducedInput();
  if (isa<NormOp>(op) && rankOf(input) > 2 && isElementwise(input.getDefiningOp()))
    return {product(shapeOf(input).drop_back()), shapeOf(input).back()};
  auto reshape = input.getDefiningOp<ReshapeOp>();
  if (!reshape || !keepsLastAxis(reshape) || rankOf(reshape.getInput()) < 2 ||
      rankOf(reshape.getInput()) >= rankOf(input))
    return {};
  return Dims(shapeOf(reshape.getInput()));
}

} // namespace

std::optional<Dims> broadcastSourceIn(BroadcastOp op, ArrayRef<int64_t> shape) {
  // Each new axis must lie inside one run of axes that are all repeated, or all not.
  struct Run {
    int64_t size;
    bool isRepeated;
  };
  SmallVector<Run> runs;
  for (auto [from, to] : llvm::zip(shapeOf(op.getInput()), shapeOf(op))) {
    if (!runs.empty() && runs.back().isRepeated == (from != to))
      runs.back().size *= to;
    else if (to != 1)
      runs.push_back({to, from != to});
  }
  Dims source;
  Run *run = runs.begin();
  for (int64_t size : shape) {
    if (size == 1) {
      source.push_back(1);
      continue;
    }
    if (run->size % size != 0)
      return std::nullopt;
    source.push_back(run->isRepeated ? 1 : size);
    run->size /= size;
    if (run->size == 1)
      ++run;
  }
  return source;
}

Value simplifyView(Builder &b, Operation *op) {
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return simplifyReshape(b, reshape);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return simplifyTranspose(b, transpose);
  if (auto broadcast = dyn_cast<BroadcastOp>(op))
    return simplifyBroadcast(b, broadcast);
  if (auto slice = dyn_cast<SliceOp>(op))
    return simplifySlice(b, slice);
  if (auto concat = dyn_cast<ConcatOp>(op))
    return simplifyConcat(b, concat);
  if (auto pad = dyn_cast<PadOp>(op); pad && pad.getInput().getType() == pad.getType() && pad.getStride() == 1)
    return pad.getInput();
  return {};
}

/// f(reshape(x), y) => reshape(f(x, reshape(y))), if x is a matrix or more and has the lower rank.
Replacement sinkReshape(Builder &b, Operation *op) {
  if (Value sunk = sinkChannelsFirst(b, op))
    return {sunk};
  if (isElementwise(op)) {
    Value sunk = sinkPastElementwise(b, op);
    return sunk ? Replacement{sunk} : Replacement();
  }
  auto reduction = dyn_cast<ReductionOpInterface>(op);
  bool normalizesRows = reduction && shapeOf(op->getResult(0)) == shapeOf(reduction.getReducedInput());
  Dims shape = normalizesRows ? flatterShapeFor(reduction) : Dims();
  if (shape.empty())
    return {};
  Operation *sunk = rebuild(b, op, b.reshape(reduction.getReducedInput(), shape), shape).getDefiningOp();
  if (auto norm = dyn_cast<NormOp>(sunk))
    norm.getScale().setType(typeOf(norm.getScale()).clone(ArrayRef(shape).drop_back()));
  Replacement results;
  for (auto [before, after] : llvm::zip(op->getResults(), sunk->getResults()))
    results.push_back(b.reshape(after, shapeOf(before)));
  return results;
}

} // namespace hlx::rules

namespace hlx {

Value joinSlices(Builder &b, Value first, Value second, int64_t axis) {
  auto rangeAlongAxis = [&](Value value) {
    auto slice = value.getDefiningOp<SliceOp>();
    return slice && slice.getAxis() == axis && slice.getStride() == 1 ? slice : SliceOp();
  };
  SliceOp left = rangeAlongAxis(first), right = rangeAlongAxis(second);
  if (!left || !right || left.getInput() != right.getInput() ||
      left.getStart() + shapeOf(left)[axis] != right.getStart())
    return {};
  return b.slice(left.getInput(), axis, left.getStart(), shapeOf(left)[axis] + shapeOf(right)[axis]);
}

} // namespace hlx
