// One gradient rule for each op. `g` is the gradient of the result. Where a derivative can be written in terms of the
// result, it is, so that the operand need not be kept for the backward pass. Ties and kinks follow PyTorch.
#include "compiler/training/autodiff/Adjoints.h"
#include "compiler/transforms/decompose/Decompose.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

namespace hlx {
namespace {

class Rules {
public:
  Rules(Builder &builder, Adjoints &adjoints, ArrayRef<Value> grads)
      : b(builder), adjoints(adjoints), g(grads.front()), second(grads.size() > 1 ? grads[1] : Value()) {}

  void apply(UnaryOp op) {
    adjoints.add(op.getInput(), [&] { return unaryGradient(op.getKind(), op.getInput(), op); });
  }

  void apply(BinaryOp op) {
    adjoints.add(op.getLhs(), [&] { return lhsGradient(op); });
    adjoints.add(op.getRhs(), [&] { return rhsGradient(op); });
  }

  void apply(SelectOp op) {
    adjoints.add(op.getOnTrue(), [&] { return b.select(op.getCondition(), g, 0.0); });
    adjoints.add(op.getOnFalse(), [&] { return b.select(op.getCondition(), 0.0, g); });
  }

  void apply(CastOp op) {
    adjoints.add(op.getInput(), [&] { return b.convert(g, elementOf(op.getInput())); });
  }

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
  Value equal(Value lhs, Value rhs) { return b.compare(Predicate::Eq, lhs, rhs); }
  Value isZero(Value x) { return b.compare(Predicate::Eq, x, 0.0); }
  Value withoutZeros(Value x) { return b.select(isZero(x), 1.0, x); }
  Value countOf(Value condition) { return b.convert(condition, elementOf(g)); }
  Value negated(Value x) { return b.unary(UnaryKind::Neg, x); }
  Value flipped(Value matrices) { return b.swapAxes(matrices, -2, -1); }

  Value unaryGradient(UnaryKind kind, Value x, Value y) {
    using enum UnaryKind;
    switch (kind) {
    case Neg:
      return negated(g);
    case Abs:
      return b.mul(g, b.unary(Sign, x));
    case Exp:
      return b.mul(g, y);
    case Expm1:
      return b.mul(g, b.add(y, 1.0));
    case Log:
      return b.div(g, x);
    case Log1p:
      return b.div(g, b.add(x, 1.0));
    case Sqrt:
      return b.div(b.mul(g, 0.5), y);
    case Rsqrt:
      return b.mul(b.mul(g, -0.5), b.mul(b.mul(y, y), y));
    case Sin:
      return b.mul(g, b.unary(Cos, x));
    case Cos:
      return b.mul(negated(g), b.unary(Sin, x));
    case Atan:
      return b.div(g, b.add(b.mul(x, x), 1.0));
    case Tanh:
      return b.mul(g, b.sub(1.0, b.mul(y, y)));
    case Erf:
      return b.mul(b.mul(g, 2 * std::numbers::inv_sqrtpi), b.unary(Exp, negated(b.mul(x, x))));
    case Sigmoid:
      return b.mul(g, b.mul(y, b.sub(1.0, y)));
    case Gelu:
      return b.mul(g, b.unary(GeluSlope, x));
    case GeluTanh:
      return b.mul(g, b.unary(GeluTanhSlope, x));
    case Silu:
      return b.mul(g, b.unary(SiluSlope, x));
    default:
      // Steps are flat almost everywhere.
      return {};
    }
  }

  Value lhsGradient(BinaryOp op) {
    Value x = op.getLhs(), other = op.getRhs();
    switch (op.getKind()) {
    case BinaryKind::Mul:
      return b.mul(g, other);
    case BinaryKind::Div:
      return b.div(g, other);
    case BinaryKind::Pow:
      return b.select(isZero(other), 0.0, b.mul(b.mul(g, other), b.binary(BinaryKind::Pow, x, b.sub(other, 1.0))));
    case BinaryKind::Min:
    case BinaryKind::Max:
      return extremumGradient(op, x, other);
    default:
      return g;
    }
  }

  Value rhsGradient(BinaryOp op) {
    Value other = op.getLhs(), x = op.getRhs(), y = op;
    switch (op.getKind()) {
    case BinaryKind::Sub:
      return negated(g);
    case BinaryKind::Mul:
      return b.mul(g, other);
    case BinaryKind::Div:
      return negated(b.mul(b.div(g, x), y));
    case BinaryKind::Rem:
      return b.mul(g, b.unary(UnaryKind::Round, b.div(b.sub(y, other), x)));
    case BinaryKind::Pow:
      return b.select(isZero(other), 0.0, b.mul(b.mul(g, y), b.unary(UnaryKind::Log, other)));
    case BinaryKind::Min:
    case BinaryKind::Max:
      return extremumGradient(op, x, other);
    default:
      return g;
    }
  }

  /// A tie is shared between two operands that both train. Against a fixed bound it gives nothing, as ReLU at zero.
  Value extremumGradient(BinaryOp op, Value x, Value other) {
    Predicate beats = op.getKind() == BinaryKind::Max ? Predicate::Gt : Predicate::Lt;
    if (!adjoints.needs(other))
      return b.select(b.compare(beats, op, other), g, 0.0);
    return b.select(b.compare(beats, x, other), g, b.select(equal(x, other), b.mul(g, 0.5), 0.0));
  }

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

  Builder &b;
  Adjoints &adjoints;
  Value g;
  /// The gradient of the second result.
  Value second;
};

bool isSlope(Operation *op) {
  auto unary = dyn_cast<UnaryOp>(op);
  return unary &&
         llvm::is_contained({UnaryKind::GeluSlope, UnaryKind::GeluTanhSlope, UnaryKind::SiluSlope}, unary.getKind());
}

} // namespace

LogicalResult applyGradientRule(Builder &builder, Adjoints &adjoints, Operation *op, ArrayRef<Value> grads) {
  bool hasRule =
      !isSlope(op) && llvm::TypeSwitch<Operation *, bool>(op)
                          .Case<UnaryOp, BinaryOp, SelectOp, CastOp, AfterOp, TransposeOp, BroadcastOp, SliceOp, PadOp,
                                ConcatOp, ReduceOp, MatmulOp, GroupedMatmulOp, GatherOp, ScatterOp, TopKOp, SoftmaxOp,
                                NormOp, CrossEntropyOp, AttentionOp>([&](auto typed) {
                            Rules(builder, adjoints, grads).apply(typed);
                            return true;
                          })
                          .Default(false);
  return hasRule ? success() : op->emitOpError("has no gradient, but the loss depends on a trained weight through it");
}

} // namespace hlx
