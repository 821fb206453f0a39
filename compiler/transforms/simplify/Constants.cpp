// Rules for values that are known at compile time, or have no elements.
#include "compiler/transforms/simplify/Rules.h"

#include <cmath>

namespace hlx::rules {
namespace {

/// The context keeps every constant that was ever made, so a chain of folds must not copy a large one.
constexpr int64_t kMaxFoldedElements = 1 << 16;

bool isEmpty(Value value) { return sizeOf(value) == 0; }
bool isSmall(Value value) { return sizeOf(value) <= kMaxFoldedElements; }

Replacement zerosFor(Builder &b, Operation *op) {
  return llvm::map_to_vector<2>(op->getResults(), [&](Value result) { return b.splatLike(result, 0); });
}

double emptyReduction(ReduceOp op) {
  switch (op.getKind()) {
  case ReduceKind::Sum:
    return 0;
  case ReduceKind::Prod:
    return 1;
  case ReduceKind::Min:
    return HUGE_VAL;
  case ReduceKind::Max:
  case ReduceKind::LogSumExp:
    return -HUGE_VAL;
  }
  llvm_unreachable("unknown reduction");
}

/// The value of an op that maps splats to a splat.
std::optional<double> foldSplats(Operation *op) {
  if (auto iota = dyn_cast<IotaOp>(op))
    return shapeOf(iota)[iota.getAxis()] == 1 ? std::optional(0.0) : std::nullopt;
  if (auto view = dyn_cast<ViewOpInterface>(op))
    return splatValue(view.getInput());
  // These two fill in zeros.
  auto ifZeros = [](Value source) { return splatValue(source) == 0.0 ? std::optional(0.0) : std::nullopt; };
  if (auto pad = dyn_cast<PadOp>(op))
    return ifZeros(pad.getInput());
  if (auto gather = dyn_cast<GatherOp>(op))
    return ifZeros(gather.getTable());
  if (!isElementwise(op))
    return std::nullopt;
  SmallVector<Elements, 3> operands;
  for (Value operand : op->getOperands()) {
    std::optional<double> value = splatValue(operand);
    if (!value)
      return std::nullopt;
    operands.push_back({*value});
  }
  return evaluate(op, llvm::map_to_vector(operands, [](const Elements &one) { return &one; }))[0][0];
}

} // namespace

Replacement removeEmpty(Builder &b, Operation *op) {
  if (llvm::all_of(op->getResults(), isEmpty))
    return isa<ConstantOp>(op) ? Replacement() : zerosFor(b, op);
  if (llvm::none_of(op->getOperands(), isEmpty))
    return {};
  if (auto concat = dyn_cast<ConcatOp>(op))
    return {b.concat(llvm::filter_to_vector(concat.getInputs(), std::not_fn(isEmpty)), concat.getAxis())};
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return {b.splatLike(reduce, emptyReduction(reduce))};
  if (auto update = dyn_cast<UpdateOpInterface>(op))
    return {update.getBase()};
  if (auto after = dyn_cast<AfterOp>(op))
    return {after.getInput()};
  return zerosFor(b, op);
}

Replacement foldConstants(Builder &b, Operation *op) {
  if (std::optional<double> value = foldSplats(op))
    return {b.splatLike(op->getResult(0), *value)};

  // Iotas and broadcasts cost a kernel nothing, whereas a folded table is loaded from memory.
  auto isSmallConstant = [](Value operand) { return operand.getDefiningOp<ConstantOp>() && isSmall(operand); };
  if (op->getNumOperands() == 0 || isa<BroadcastOp>(op) || !llvm::all_of(op->getOperands(), isSmallConstant) ||
      !llvm::all_of(op->getResults(), isSmall))
    return {};
  ConstantEvaluator constants;
  return llvm::map_to_vector<2>(op->getResults(), [&](Value result) {
    return b.constant(elementOf(result), shapeOf(result), *constants.evaluate(result));
  });
}

/// table[[start, start + stride, ...] repeated] => broadcast(slice(table)), as for learned positions. The gradient is
/// then a sum and not a scatter.
Value simplifyGather(Builder &b, GatherOp op, ConstantEvaluator &constants) {
  const Elements *known = shapeOf(op)[0] == 1 ? constants.evaluate(op.getIndices()) : nullptr;
  if (!known)
    return {};
  const Elements &indices = *known;
  int64_t count = std::ssize(indices), start = int64_t(indices[0]);
  int64_t period = std::find(indices.begin() + 1, indices.end(), indices[0]) - indices.begin();
  int64_t stride = period == 1 ? 1 : int64_t(indices[1]) - start;
  for (auto [i, index] : llvm::enumerate(indices))
    if (int64_t(index) != start + int64_t(i) % period * stride || index < 0 ||
        int64_t(index) >= shapeOf(op.getTable())[1])
      return {};
  if (count % period != 0)
    return {};
  Value rows = b.slice(op.getTable(), 1, start, period, stride);
  return b.reshape(b.broadcast(rows, {count / period, period, shapeOf(op)[2]}), shapeOf(op));
}

} // namespace hlx::rules
