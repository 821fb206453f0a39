// The gradient rules of views, reductions, products, indexing and composites.
#include "compiler/training/autodiff/Rules.h"
#include "compiler/ir/Windows.h"
#include "compiler/transforms/decompose/Decompose.h"

#include <cmath>

namespace hlx {
namespace {

class Rules : public GradientRules {
public:
  using GradientRules::GradientRules;

  void apply(AfterOp op) {
    adjoints.add(op.getInput(), [&] { return g; });
  }

  void apply(TransposeOp op) {
    Dims inverse(rankOf(op));
    for (auto [to, from] : llvm::enumerate(op.getPermutation()))
      inverse[from] = int64_t(to);
    adjoints.add(op.getInput(), [&] { return b.transpose(g, inverse); });
  }

  /// Neighbouring axes that are all summed, or all kept, are merged first.
  void apply(BroadcastOp op) {
    Dims merged, summed;
    for (auto [from, to] : llvm::zip(shapeOf(op.getInput()), shapeOf(op))) {
      if (to == 1)
        continue;
      if (!merged.empty() && llvm::is_contained(summed, std::ssize(merged) - 1) == (from != to)) {
        merged.back() *= to;
        continue;
      }
      if (from != to)
        summed.push_back(std::ssize(merged));
      merged.push_back(to);
    }
    adjoints.add(op.getInput(), [&] { return b.reshape(b.sum(b.reshape(g, merged), summed), shapeOf(op.getInput())); });
  }

  void apply(SliceOp op) {
    int64_t length = shapeOf(op.getInput())[op.getAxis()];
    adjoints.add(op.getInput(), [&] { return b.pad(g, op.getAxis(), op.getStart(), length, op.getStride()); });
  }

  void apply(PadOp op) {
    int64_t length = shapeOf(op.getInput())[op.getAxis()];
    adjoints.add(op.getInput(), [&] { return b.slice(g, op.getAxis(), op.getStart(), length, op.getStride()); });
  }

  void apply(ConcatOp op) {
    int64_t start = 0;
    for (Value input : op.getInputs()) {
      int64_t length = shapeOf(input)[op.getAxis()];
      adjoints.add(input, [&] { return b.slice(g, op.getAxis(), start, length); });
      start += length;
    }
  }

  void apply(ReduceOp op) {
    adjoints.add(op.getInput(), [&] { return reductionGradient(op); });
  }

  void apply(MatmulOp op) {
    auto multiply = [&](Value lhs, Value rhs) { return b.matmul(lhs, rhs); };
    addProduct(op.getLhs(), g, op.getRhs(), false, multiply);
    addProduct(op.getRhs(), op.getLhs(), g, true, multiply);
  }

  void apply(GroupedMatmulOp op) {
    auto over = [&](GroupAxis axis) {
      return [&, axis](Value lhs, Value rhs) { return b.groupedMatmul(axis, lhs, rhs, op.getBounds()); };
    };
    auto byRows = over(GroupAxis::Rows);
    if (op.getAxis() == GroupAxis::Rows) {
      adjoints.add(op.getLhs(), [&] { return byRows(g, flipped(op.getRhs())); });
      addProduct(op.getRhs(), op.getLhs(), g, true, over(GroupAxis::Depth));
      return;
    }
    adjoints.add(op.getLhs(), [&] { return flipped(byRows(op.getRhs(), flipped(g))); });
    adjoints.add(op.getRhs(), [&] { return byRows(flipped(op.getLhs()), g); });
  }

  void apply(ConvolutionOp op) {
    Value input = op.getInput(), filters = op.getFilters();
    SmallVector<Sliding> axes = slidingsOf(op);
    adjoints.add(input, [&]() -> Value {
      Value mirrored = b.swapAxes(filters, 0, -1);
      Dims before;
      for (auto [index, axis] : llvm::enumerate(axes)) {
        mirrored = b.reverse(mirrored, 1 + int64_t(index));
        before.push_back(axis.span() - 1 - axis.before);
      }
      return b.make<ConvolutionOp>(input.getType(), g, mirrored, before, op.getDilations());
    });
    adjoints.add(filters, [&] {
      int64_t places = product(shapeOf(g).drop_back()), depth = product(shapeOf(filters).drop_front());
      Value patches = b.reshape(windowsOf(b, padForWindows(b, input, axes), axes), {places, depth});
      return b.reshape(b.matmul(flipped(b.reshape(g, {places, shapeOf(g).back()})), patches), shapeOf(filters));
    });
  }

  void apply(GatherOp op) { adjoints.addRows(op.getTable(), shapeOf(op.getTable()), op.getIndices(), g); }

  void apply(ScatterOp op) {
    Value base = op.getBase(), updates = op.getUpdates(), indices = op.getIndices();
    auto gathered = [&](Value table) { return b.gather(table, indices); };
    auto combined = [&](ScatterKind kind, Value start, Value rows) { return b.scatter(kind, start, indices, rows); };
    switch (op.getKind()) {
    case ScatterKind::Add:
      adjoints.add(base, [&] { return g; });
      return adjoints.add(updates, [&] { return gathered(g); });
    case ScatterKind::Replace:
      adjoints.add(base, [&] { return combined(ScatterKind::Replace, g, b.splatLike(updates, 0)); });
      return adjoints.add(updates, [&] {
        Value order = b.iota({shapeOf(updates)[0], shapeOf(updates)[1], 1}, 1);
        Value nobody = b.splat(b.getI32Type(), {shapeOf(base)[0], shapeOf(base)[1], 1}, -1);
        Value last = gathered(combined(ScatterKind::Replace, nobody, order));
        return b.select(equal(last, order), gathered(g), 0.0);
      });
    case ScatterKind::Mul: {
      Value scaled = b.mul(g, combined(ScatterKind::Mul, withoutZeros(base), withoutZeros(updates)));
      Value zeros = combined(ScatterKind::Add, countOf(isZero(base)), countOf(isZero(updates)));
      adjoints.add(base, [&] { return factorGradient(base, scaled, zeros); });
      return adjoints.add(updates, [&] { return factorGradient(updates, gathered(scaled), gathered(zeros)); });
    }
    case ScatterKind::Min:
    case ScatterKind::Max: {
      Value baseWins = equal(base, op), updateWins = equal(updates, gathered(op));
      Value share = b.div(g, combined(ScatterKind::Add, countOf(baseWins), countOf(updateWins)));
      adjoints.add(base, [&] { return b.select(baseWins, share, 0.0); });
      return adjoints.add(updates, [&] { return b.select(updateWins, gathered(share), 0.0); });
    }
    }
  }

  void apply(TopKOp op) {
    Value input = op.getInput();
    int64_t k = shapeOf(g)[1];
    // A few comparisons, as for a router's experts, fuse with their neighbours where a scatter would not.
    constexpr int64_t kMaxComparisons = 8;
    if (k > kMaxComparisons)
      return adjoints.addRows(input, {shapeOf(input)[0], shapeOf(input)[1], 1}, op.getIndices(), b.unsqueeze(g, 2));
    adjoints.add(input, [&] {
      Value column = b.iota(shapeOf(input), 1), grad = b.splatLike(input, 0);
      for (int64_t place = 0; place < k; ++place)
        grad = b.select(equal(column, b.slice(op.getIndices(), 1, place, 1)), b.slice(g, 1, place, 1), grad);
      return grad;
    });
  }

  void apply(SoftmaxOp op) {
    adjoints.add(op.getInput(), [&] { return b.mul(op.getResult(), b.sub(g, b.sum(b.mul(g, op), {-1}, true))); });
  }

  /// dx = scale * (g - mean(g) - y * mean(g * y)), without mean(g) for RMS.
  void apply(NormOp op) {
    adjoints.add(op.getInput(), [&] {
      Value y = op.getResult(), scale = b.unsqueeze(op.getScale(), -1), grad = g ? g : b.splatLike(y, 0);
      Value along = b.mean(b.mul(grad, y), {-1}, true);
      if (second)
        along = b.add(along, b.div(b.mul(b.unsqueeze(second, -1), scale), double(shapeOf(y).back())));
      if (op.getKind() == NormKind::Layer)
        grad = b.sub(grad, b.mean(grad, {-1}, true));
      return b.mul(b.sub(grad, b.mul(y, along)), scale);
    });
  }

  void apply(CrossEntropyOp op) {
    Value logits = op.getLogits();
    Value probabilities = b.unary(UnaryKind::Exp, b.sub(logits, b.unsqueeze(op.getLogSum(), 1)));
    if (g)
      adjoints.add(logits, [&] {
        Value oneHot = countOf(equal(b.iota(shapeOf(logits), 1), b.unsqueeze(op.getLabels(), 1)));
        return b.mul(b.sub(probabilities, oneHot), b.unsqueeze(b.select(isScored(b, op), g, 0.0), 1));
      });
    if (second)
      adjoints.add(logits, [&] { return b.mul(probabilities, b.unsqueeze(second, 1)); });
  }

  void apply(AttentionOp op) {
    if (!g)
      return;
    AttentionGradOp grad = b.attentionGrad(op, g);
    adjoints.add(op.getQuery(), [&] { return grad.getQueryGrad(); });
    adjoints.add(op.getKey(), [&] { return grad.getKeyGrad(); });
    adjoints.add(op.getValue(), [&] { return grad.getValueGrad(); });
  }

private:
  Value withoutZeros(Value x) { return b.select(isZero(x), 1.0, x); }
  Value countOf(Value condition) { return b.convert(condition, elementOf(g)); }
  Value flipped(Value matrices) { return b.swapAxes(matrices, -2, -1); }

  /// The gradient of one factor of a product, from `g` times the product of all non-zero factors and the count of
  /// zeros.
  Value factorGradient(Value factor, Value scaled, Value zeros) {
    return b.select(equal(zeros, countOf(isZero(factor))), b.div(scaled, withoutZeros(factor)), 0.0);
  }

  Value reductionGradient(ReduceOp op) {
    Value x = op.getInput();
    int64_t axis = op.getAxis();
    Value grad = b.unsqueeze(g, axis), y = b.unsqueeze(op, axis);
    switch (op.getKind()) {
    case ReduceKind::Sum:
      return b.broadcast(grad, shapeOf(x));
    case ReduceKind::Prod:
      return factorGradient(x, b.mul(grad, b.reduce(ReduceKind::Prod, withoutZeros(x), {axis}, true)),
                            b.sum(countOf(isZero(x)), {axis}, true));
    case ReduceKind::Min:
    case ReduceKind::Max: {
      Value wins = equal(x, y);
      return b.select(wins, b.div(grad, b.sum(countOf(wins), {axis}, true)), 0.0);
    }
    case ReduceKind::LogSumExp:
      return b.mul(grad, b.unary(UnaryKind::Exp, b.sub(x, b.select(b.compare(Predicate::Eq, y, -HUGE_VAL), 0.0, y))));
    }
    llvm_unreachable("unknown reduction");
  }

  /// Adds `flip(lhs) x rhs`, or else `lhs x flip(rhs)`, to a matrix's gradient. If the matrix is a transposed view, as
  /// PyTorch's weights are, the product is formed in the layout of what it views.
  void addProduct(Value matrix, Value lhs, Value rhs, bool flipsLhs, llvm::function_ref<Value(Value, Value)> multiply) {
    auto view = matrix.getDefiningOp<TransposeOp>();
    if (view && (rankOf(matrix) == 2 || view.getPermutation() == ArrayRef<int64_t>{0, 2, 1})) {
      matrix = view.getInput();
      std::swap(lhs, rhs);
    }
    adjoints.add(matrix, [&] { return flipsLhs ? multiply(flipped(lhs), rhs) : multiply(lhs, flipped(rhs)); });
  }
};

/// Rows that are added to a gradient stay rows through a reshape, so its contributions go on unsummed.
struct ReshapeModel : GradientOpInterface::ExternalModel<ReshapeModel, ReshapeOp> {
  static LogicalResult backpropagate(Operation *op, Builder & /*builder*/, Adjoints &adjoints) {
    adjoints.forward(cast<ReshapeOp>(op));
    return success();
  }
};

} // namespace

void attachGradientRules(MLIRContext &context) {
  attachElementwiseRules(context);
  ReshapeOp::attachInterface<ReshapeModel>(context);
  attachRules<Rules, AfterOp, TransposeOp, BroadcastOp, SliceOp, PadOp, ConcatOp, ReduceOp, MatmulOp, GroupedMatmulOp,
              GatherOp, ScatterOp, TopKOp, SoftmaxOp, NormOp, CrossEntropyOp, ConvolutionOp, AttentionOp>(context);
}

LogicalResult refuseGradient(Operation *op) {
  return op->emitOpError("has no gradient, but the loss depends on a trained weight through it");
}

} // namespace hlx

#include "compiler/training/GradientInterface.cpp.inc"
