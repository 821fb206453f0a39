// dropout(softmax(f(q * k^T))) * v => attention(q, k, v), where f scales, caps, adds biases and masks.
#include "compiler/ir/interpreter/Interpreter.h"
#include "compiler/transforms/recognise/Match.h"
#include "compiler/transforms/recognise/Patterns.h"
#include "compiler/transforms/recognise/StridedView.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx::patterns {
namespace {

/// Adding a score to a number below this leaves the number, in f32.
constexpr double kAbsorbingScore = -1e9;

/// An op between the product and the softmax, and its operand that holds the scores.
struct Stage {
  Operation *op;
  Value scores;

  /// For a select, the condition under which the scores stay.
  bool keepsIf() const { return cast<SelectOp>(op).getOnTrue() == scores; }
};

/// The constant that `select` puts where it drops the scores.
std::optional<double> fillOf(Stage stage) { return splatValue(branchOf(cast<SelectOp>(stage.op), !stage.keepsIf())); }

bool canFold(Stage stage) {
  Value result = stage.op->getResult(0);
  if (isa<SelectOp>(stage.op))
    return isFloat(stage.scores) && fillOf(stage) && *fillOf(stage) <= kMaskedScore;
  auto binary = dyn_cast<BinaryOp>(stage.op);
  if (binary && binary.getLhs() != stage.scores)
    return binary.getKind() == BinaryKind::Add;
  if (binaryOf(result, BinaryKind::Max))
    return splatValue(binary.getRhs()).value_or(0) <= kAbsorbingScore;
  return isa<ReshapeOp>(stage.op) || constantFactorOf(result) > 0.0 || binaryOf(result, BinaryKind::Add) ||
         binaryOf(result, BinaryKind::Sub) || argumentOf(result, UnaryKind::Tanh);
}

/// Finds the product of queries and keys, and lists the stages from there on. Nothing else may use the scores.
MatmulOp traceScores(Value scores, SmallVector<Stage> &stages, int depth = 0) {
  constexpr int kMaxStages = 24;
  Operation *op = scores.getDefiningOp();
  if (!scores.hasOneUse() || depth > kMaxStages)
    return {};
  if (auto product = dyn_cast<MatmulOp>(op))
    return product;
  for (Value operand : op->getOperands())
    if (MatmulOp product = canFold({op, operand}) ? traceScores(operand, stages, depth + 1) : MatmulOp()) {
      stages.push_back({op, operand});
      return product;
    }
  return {};
}

/// Attention caps once and before any bias. A mask that replaces scores can be added instead only if it comes last, or
/// is so large that no score shows through it.
bool isInOrder(ArrayRef<Stage> stages) {
  bool canCap = true, canAdd = true;
  for (Stage stage : stages) {
    Value result = stage.op->getResult(0);
    if (isa<ReshapeOp>(stage.op) || constantFactorOf(result))
      continue;
    if (!canAdd || (!canCap && isa<UnaryOp>(stage.op)))
      return false;
    canCap = false;
    canAdd = !isa<SelectOp>(stage.op) || *fillOf(stage) <= kAbsorbingScore;
  }
  return true;
}

/// Looks through the factor of ModuleEditor::dropout, and notes it in `options`.
Value skipDropout(Value probabilities, AttentionOptions &options) {
  BinaryOp scaled = binaryOf(probabilities, BinaryKind::Mul);
  auto unlessOff = scaled ? beforeReshapes(scaled.getRhs()).getDefiningOp<SelectOp>() : SelectOp();
  auto factor = unlessOff ? unlessOff.getOnTrue().getDefiningOp<SelectOp>() : SelectOp();
  auto kept = factor ? factor.getCondition().getDefiningOp<CompareOp>() : CompareOp();
  auto drawn = kept ? kept.getLhs().getDefiningOp<RandomOp>() : RandomOp();
  auto rate = drawn ? StridedView::of(kept.getRhs()).base.getDefiningOp<SliceOp>() : SliceOp();
  auto settings = rate ? rate.getInput().getDefiningOp<ReadOp>() : ReadOp();
  if (!settings || settings.getBuffer() != step::kSettings)
    return probabilities;
  options.dropoutRate = rate;
  options.randomKey = drawn.getKey();
  options.stream = drawn.getStream();
  return scaled.getLhs();
}

/// The value before any reshapes, if nothing else uses it or them.
Value skipOwnReshapes(Value value) {
  while (value.hasOneUse() && value.getDefiningOp<ReshapeOp>())
    value = value.getDefiningOp<ReshapeOp>().getInput();
  return value.hasOneUse() ? value : Value();
}

/// Query, key and value in attention's layout.
struct Operands {
  Value query, key, value;
};

/// How many neighbouring heads are copies of one.
int64_t headRepeats(const StridedView &view, ArrayRef<int64_t> shape) {
  auto axes = view.axes(shape);
  return axes && !(*axes)[2].empty() && (*axes)[2].back().stride == 0 ? (*axes)[2].back().size : 1;
}

Value buildHeads(Builder &b, const StridedView &view, Dims shape, int64_t repeats) {
  if (repeats == 1)
    return view.buildCancelling(b, shape);
  auto axes = *view.axes(shape);
  axes[2].pop_back();
  shape[2] /= repeats;
  return view.withAxes(axes).buildCancelling(b, shape);
}

/// Moves constant factors into the scale, undoes the copying of grouped heads, and cancels transposes.
Operands tidy(Builder &b, Operands in, AttentionOptions &options) {
  auto viewOf = [](Value value) {
    StridedView view = StridedView::of(value, /*takesFactors=*/true);
    return view.factor > 0 ? view : StridedView::of(value);
  };
  StridedView query = viewOf(in.query), key = viewOf(in.key), value = StridedView::of(in.value);
  options.scale *= query.factor * key.factor;
  int64_t repeats = headRepeats(key, shapeOf(in.key));
  repeats = repeats == headRepeats(value, shapeOf(in.value)) ? repeats : 1;
  return {query.buildCancelling(b, shapeOf(in.query)), buildHeads(b, key, Dims(shapeOf(in.key)), repeats),
          buildHeads(b, value, Dims(shapeOf(in.value)), repeats)};
}

/// Folds the stages into the options, one by one.
class ScoreFolder {
public:
  ScoreFolder(Builder &b, ArrayRef<int64_t> shape, AttentionOptions &options) : b(b), shape(shape), options(options) {}

  void fold(Stage stage) {
    Value result = stage.op->getResult(0);
    if (std::optional<double> factor = constantFactorOf(result)) {
      options.scale *= *factor;
      if (options.softcap)
        *options.softcap *= *factor;
      if (options.bias)
        options.bias = b.mul(options.bias, *factor);
    } else if (isa<UnaryOp>(stage.op)) {
      options.softcap = 1;
    } else if (auto select = dyn_cast<SelectOp>(stage.op)) {
      mask(compact(select.getCondition()), stage.keepsIf(), *fillOf(stage));
    } else if (auto binary = dyn_cast<BinaryOp>(stage.op)) {
      Value other = binary.getLhs() == stage.scores ? binary.getRhs() : binary.getLhs();
      options.bias = b.binary(binary.getKind(), bias(), compact(other));
    }
  }

  /// Where a finite mask replaces a whole row, the query must not matter, and must get no gradient.
  Value silenceClosedRows(Value query) {
    if (!replacing)
      return query;
    Value isOpen =
        b.compare(Predicate::Gt, b.reduce(ReduceKind::Max, b.convert(replacing, b.getI32Type()), {3}, true), 0.0);
    ConstantEvaluator constants;
    const Elements *known = constants.evaluate(isOpen);
    return known && !llvm::is_contained(*known, 0) ? query : b.select(b.swapAxes(isOpen, 1, 2), query, 0.0);
  }

private:
  Value compact(Value value) { return withoutRepeats(b, b.reshape(value, shape)); }
  Value bias() { return options.bias ? options.bias : b.splat(b.getF32Type(), {1, 1, 1, 1}, 0); }

  void mask(Value condition, bool keepsIfTrue, double fill) {
    options.bias = keepsIfTrue ? b.select(condition, bias(), fill) : b.select(condition, fill, bias());
    if (std::isinf(fill))
      return;
    Value keeps = keepsIfTrue ? condition : b.unary(UnaryKind::Not, condition);
    replacing = replacing ? b.both(replacing, keeps) : keeps;
  }

  Builder &b;
  Dims shape;
  AttentionOptions &options;
  /// Where the finite masks keep the scores.
  Value replacing;
};

/// How many of the product's `batches` are the heads of one example. Any divisor would compute the same.
int64_t countHeads(MatmulOp product, ArrayRef<int64_t> scores, int64_t batches) {
  if (scores.size() >= 4 && batches % scores[0] == 0)
    return batches / scores[0];
  // Heads come from one row of a projection, so they are closer in memory than the tokens are.
  auto axes = StridedView::of(product.getLhs(), /*takesFactors=*/true).axes(shapeOf(product.getLhs()));
  if (batches == 1 || !axes || (*axes)[1].empty())
    return 1;
  StridedView::Step last = (*axes)[0].back();
  return last.stride < (*axes)[1].back().stride ? last.size : 1;
}

} // namespace

/// isnan(p) ? 0 : p => p, since `hlx.softmax` gives zeros for a row of -inf.
Value dropNanGuard(SelectOp guard) {
  Value probabilities = guard.getOnFalse();
  auto isNan = guard.getCondition().getDefiningOp<CompareOp>();
  bool matches = isNan && isNan.getPredicate() == Predicate::Ne && isNan.getLhs() == probabilities &&
                 isNan.getRhs() == probabilities && splatValue(guard.getOnTrue()) == 0.0 &&
                 beforeReshapes(probabilities).getDefiningOp<SoftmaxOp>();
  return matches ? probabilities : Value();
}

Value tidyAttention(Builder &b, AttentionOp attention) {
  auto options = AttentionOptions::of(attention);
  Operands operands = tidy(b, {attention.getQuery(), attention.getKey(), attention.getValue()}, options);
  return b.attention(operands.query, operands.key, operands.value, options).getResult();
}

Value recogniseAttention(Builder &b, MatmulOp root) {
  AttentionOptions options;
  Value probabilities = skipOwnReshapes(root.getLhs());
  probabilities = probabilities ? skipOwnReshapes(skipDropout(probabilities, options)) : Value();
  auto softmax = probabilities ? probabilities.getDefiningOp<SoftmaxOp>() : SoftmaxOp();
  SmallVector<Stage> stages;
  MatmulOp product = softmax ? traceScores(softmax.getInput(), stages) : MatmulOp();
  if (!product || shapeOf(product) != shapeOf(root.getLhs()) || shapeOf(softmax).back() != shapeOf(product).back() ||
      !isInOrder(stages))
    return {};

  // The rows of one product may hold the queries of all the heads that share a key head.
  ArrayRef<int64_t> scores = shapeOf(softmax);
  int64_t keys = scores.back(), rows = shapeOf(product).take_back(2)[0], batches = sizeOf(product) / rows / keys;
  int64_t queries = scores.size() >= 4 && rows % scores.take_back(2)[0] == 0 ? scores.take_back(2)[0] : rows;
  int64_t keyHeads = countHeads(product, scores, batches), batch = batches / keyHeads,
          heads = keyHeads * rows / queries;

  b.location = softmax.getLoc();
  ScoreFolder folder(b, {batch, heads, queries, keys}, options);
  for (Stage stage : stages)
    folder.fold(stage);
  if (options.dropoutRate)
    options.dropoutRate = b.reshape(options.dropoutRate, {});
  Operands operands = tidy(b,
                           {b.swapAxes(b.reshape(product.getLhs(), {batch, heads, queries, -1}), 1, 2),
                            b.moveAxis(b.reshape(product.getRhs(), {batch, keyHeads, -1, keys}), 3, 1),
                            b.swapAxes(b.reshape(root.getRhs(), {batch, keyHeads, keys, -1}), 1, 2)},
                           options);
  Value result =
      b.attention(folder.silenceClosedRows(operands.query), operands.key, operands.value, options).getResult();
  return b.reshape(b.swapAxes(result, 1, 2), shapeOf(root));
}

} // namespace hlx::patterns
