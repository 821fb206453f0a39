#include "compiler/transforms/recognise/StridedView.h"

#include "compiler/ir/Queries.h"
#include "compiler/transforms/recognise/Match.h"

namespace hlx::patterns {
namespace {

using Step = StridedView::Step;
using Steps = StridedView::Steps;
using Transposer = llvm::function_ref<Value(Value value, ArrayRef<int64_t> permutation)>;

StridedView wholeOf(Value base) { return {base, sizeOf(base) == 1 ? Steps() : Steps{{sizeOf(base), 1}}}; }

std::optional<StridedView> transposed(const StridedView &view, ArrayRef<int64_t> shape, ArrayRef<int64_t> permutation) {
  auto axes = view.axes(shape);
  if (!axes)
    return std::nullopt;
  return view.withAxes(llvm::map_to_vector(permutation, [&](int64_t axis) { return (*axes)[axis]; }));
}

/// What a view shows, or a constant factor multiplies.
Value sourceOf(Operation *op) {
  auto view = dyn_cast<ViewOpInterface>(op);
  return view ? view.getInput() : withoutConstantFactor(op->getResult(0));
}

std::optional<StridedView> through(StridedView view, Operation *op) {
  ArrayRef<int64_t> shape = shapeOf(sourceOf(op));
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return transposed(view, shape, transpose.getPermutation());
  if (isa<BroadcastOp>(op)) {
    auto axes = view.axes(shape);
    if (!axes)
      return std::nullopt;
    for (auto [steps, from, to] : llvm::zip(*axes, shape, shapeOf(op->getResult(0))))
      if (from != to)
        steps = {{to, 0}};
    return view.withAxes(*axes);
  }
  view.factor *= constantFactorOf(op->getResult(0)).value_or(1);
  return view;
}

/// Cuts the steps where an axis of the base begins.
Steps cutAtBaseAxes(const StridedView &view) {
  ArrayRef<int64_t> shape = shapeOf(view.base);
  Steps steps;
  for (Step step : view.steps) {
    for (size_t axis = 1; axis < shape.size() && step.stride > 0; ++axis) {
      int64_t pitch = product(shape.drop_front(axis)), extent = step.size * step.stride;
      if (pitch > step.stride && pitch < extent && pitch % step.stride == 0 && extent % pitch == 0) {
        steps.push_back({extent / pitch, pitch});
        step.size = pitch / step.stride;
      }
    }
    steps.push_back(step);
  }
  return steps;
}

/// The base's elements in the order of the view, without repeats.
Value reorder(Builder &b, const StridedView &view, Transposer transpose) {
  if (view.keepsOrder())
    return view.base;
  Steps steps = cutAtBaseAxes(view);
  llvm::erase_if(steps, [](Step step) { return step.stride == 0; });
  Dims shape(steps.size()), order;
  for (Step step : steps) {
    order.push_back(llvm::count_if(steps, [&](Step other) { return other.stride > step.stride; }));
    shape[order.back()] = step.size;
  }
  ArrayRef<int64_t> baseShape = shapeOf(view.base);
  auto permutation = llvm::to_vector(llvm::seq(std::ssize(baseShape)));
  auto longAxes = llvm::filter_to_vector(permutation, [&](int64_t axis) { return baseShape[axis] != 1; });
  if (!llvm::equal(shape, longAxes, [&](int64_t size, int64_t axis) { return size == baseShape[axis]; }))
    return b.transpose(b.reshape(view.base, shape), order);
  for (auto [axis, source] : llvm::zip(longAxes, order))
    permutation[axis] = longAxes[source];
  return transpose(view.base, permutation);
}

Value buildWith(Builder &b, const StridedView &view, ArrayRef<int64_t> shape, Transposer transpose) {
  Dims read, repeated;
  for (Step step : view.steps) {
    read.push_back(step.stride == 0 ? 1 : step.size);
    repeated.push_back(step.size);
  }
  return b.reshape(b.broadcast(b.reshape(reorder(b, view, transpose), read), repeated), shape);
}

/// transpose(f(transpose(x), y)) => f(x, transpose(y)), for the ops between a projection and attention: a rotary
/// embedding, a norm of each head, or joining a past.
class TransposeHoister {
public:
  TransposeHoister(Builder &b, ArrayRef<int64_t> permutation) : b(b), permutation(permutation) {}

  Value transpose(Value value) {
    if (Value done = results.lookup(value))
      return done;
    Operation *op = value.getDefiningOp();
    Dims shape(llvm::map_range(permutation, [&](int64_t axis) { return shapeOf(value)[axis]; }));
    Value result;
    if (commutes(value) && cancelsAbove(value, 0)) {
      auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return transpose(operand); });
      Operation *copy = b.clone(*op);
      copy->setOperands(operands);
      for (Value output : copy->getResults())
        output.setType(typeOf(output).clone(ArrayRef(shape).take_front(rankOf(output))));
      if (auto axis = op->getAttrOfType<mlir::IntegerAttr>("axis"))
        copy->setAttr("axis", b.getI64IntegerAttr(llvm::find(permutation, axis.getInt()) - permutation.begin()));
      result = copy->getResult(0);
    } else {
      std::optional<StridedView> view = transposed(StridedView::of(value), shapeOf(value), permutation);
      result = view ? view->build(b, shape) : b.transpose(value, permutation);
    }
    return results[value] = result;
  }

private:
  bool commutes(Value value) const {
    Operation *op = value.getDefiningOp();
    auto norm = dyn_cast<NormOp>(op);
    return isElementwise(op) || isa<AlongAxisOpInterface>(op) ||
           (norm && value == norm.getResult() && permutation.back() == rankOf(value) - 1);
  }

  bool cancelsAbove(Value value, int depth) {
    constexpr int kMaxDepth = 16;
    if (auto found = cancels.find(value); found != cancels.end())
      return found->second;
    bool result = false;
    if (commutes(value)) {
      result = depth < kMaxDepth && llvm::any_of(
                                        value.getDefiningOp()->getOperands(),
                                        [&](Value operand) { return cancelsAbove(operand, depth + 1); });
    } else if (StridedView view = StridedView::of(value); !view.keepsOrder()) {
      std::optional<StridedView> after = transposed(view, shapeOf(value), permutation);
      result = after && after->keepsOrder();
    }
    return cancels[value] = result;
  }

  Builder &b;
  ArrayRef<int64_t> permutation;
  DenseMap<Value, Value> results;
  DenseMap<Value, bool> cancels;
};

} // namespace

StridedView StridedView::of(Value value, bool takesFactors) {
  SmallVector<Operation *> chain;
  while (rearranges(value.getDefiningOp()) || (takesFactors && constantFactorOf(value))) {
    chain.push_back(value.getDefiningOp());
    value = sourceOf(chain.back());
  }
  StridedView view = wholeOf(value);
  for (Operation *op : llvm::reverse(chain)) {
    // Where a reshape has cut across the steps, the view starts anew.
    std::optional<StridedView> next = through(view, op);
    view = next ? *next : *through(wholeOf(sourceOf(op)), op);
  }
  return view;
}

std::optional<SmallVector<Steps>> StridedView::axes(ArrayRef<int64_t> shape) const {
  SmallVector<Steps> result(shape.size());
  Steps left(llvm::reverse(steps));
  for (auto [axis, size] : llvm::enumerate(shape))
    for (int64_t wanted = size; wanted > 1;) {
      Step &step = left.back();
      int64_t taken = std::min(wanted, step.size);
      if (wanted % taken != 0 || step.size % taken != 0)
        return std::nullopt;
      wanted /= taken;
      step.size /= taken;
      result[axis].push_back({taken, step.stride * step.size});
      if (step.size == 1)
        left.pop_back();
    }
  return result;
}

StridedView StridedView::withAxes(ArrayRef<Steps> axes) const {
  StridedView view{base, {}, factor};
  for (const Steps &axis : axes)
    for (Step step : axis) {
      if (!view.steps.empty() && view.steps.back().stride == step.size * step.stride)
        step.size *= view.steps.pop_back_val().size;
      view.steps.push_back(step);
    }
  return view;
}

bool StridedView::keepsOrder() const {
  auto moving = llvm::make_filter_range(steps, [](Step step) { return step.stride != 0; });
  return llvm::is_sorted(moving, [](Step lhs, Step rhs) { return lhs.stride > rhs.stride; });
}

Value StridedView::build(Builder &b, ArrayRef<int64_t> shape) const {
  return buildWith(b, *this, shape, [&](Value value, ArrayRef<int64_t> order) { return b.transpose(value, order); });
}

Value StridedView::buildCancelling(Builder &b, ArrayRef<int64_t> shape) const {
  return buildWith(b, *this, shape,
                   [&](Value value, ArrayRef<int64_t> order) { return TransposeHoister(b, order).transpose(value); });
}

Value withoutRepeats(Builder &b, Value value) {
  if (std::optional<double> constant = splatValue(value))
    return b.splat(elementOf(value), Dims(rankOf(value), 1), *constant);
  StridedView view = StridedView::of(value);
  Dims shape(shapeOf(value));
  auto axes = view.axes(shape);
  if (!axes)
    return value;
  for (auto [steps, size] : llvm::zip(*axes, shape))
    if (llvm::all_of(steps, [](Step step) { return step.stride == 0; })) {
      steps.clear();
      size = 1;
    }
  return view.withAxes(*axes).build(b, shape);
}

} // namespace hlx::patterns
