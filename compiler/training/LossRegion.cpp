#include "compiler/training/LossRegion.h"

#include "compiler/ir/Builder.h"

namespace hlx {
namespace {

constexpr int64_t kNone = RowAxes::kNone;

std::optional<RowAxes> axesOfReduction(ReduceOp op, bool isResult, int64_t axis) {
  if (isResult)
    return RowAxes{{axis + (op.getAxis() <= axis)}, {axis}};
  if (axis != op.getAxis())
    return RowAxes{{axis}, {axis - (op.getAxis() < axis)}};
  return op.getKind() == ReduceKind::Sum ? std::optional(RowAxes{{axis}, {kNone}}) : std::nullopt;
}

std::optional<RowAxes> axesOfProduct(MatmulOp op, Value known, int64_t axis) {
  if (rankOf(op) != 2 || op.getLhs() == op.getRhs())
    return std::nullopt;
  if (known != op.getRhs() && axis == 0)
    return RowAxes{{0, kNone}, {0}};
  bool rowsAreDepth = known == op.getLhs() || (known == op.getRhs() && axis == 0);
  return rowsAreDepth ? std::optional(RowAxes{{1, 0}, {kNone}}) : std::nullopt;
}

/// The row axes of an op, given that of one operand or result. Nothing if the op mixes rows.
std::optional<RowAxes> followRows(Operation *op, Value known, int64_t axis) {
  bool isResult = known.getDefiningOp() == op;
  int64_t rows = shapeOf(known)[axis];
  auto everywhere = [&](bool holds) -> std::optional<RowAxes> {
    if (!holds)
      return std::nullopt;
    return RowAxes{Dims(op->getNumOperands(), axis), Dims(op->getNumResults(), axis)};
  };
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return axesOfReduction(reduce, isResult, axis);
  if (auto product = dyn_cast<MatmulOp>(op))
    return axesOfProduct(product, known, axis);
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    ArrayRef<int64_t> order = transpose.getPermutation();
    return isResult ? RowAxes{{order[axis]}, {axis}} : RowAxes{{axis}, {llvm::find(order, axis) - order.begin()}};
  }
  if (auto broadcast = dyn_cast<BroadcastOp>(op))
    return RowAxes{{shapeOf(broadcast.getInput())[axis] == rows ? axis : kNone}, {axis}};
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    ArrayRef<int64_t> other = shapeOf(isResult ? reshape.getInput() : reshape.getResult());
    return everywhere(axis == 0 && !other.empty() && other.front() == rows);
  }
  if (auto iota = dyn_cast<IotaOp>(op))
    return everywhere(iota.getAxis() != axis);
  if (isa<ConstantOp>(op))
    return everywhere(splatValue(known).has_value());
  return everywhere(isElementwise(op) || (isa<CrossEntropyOp>(op) && axis == 0));
}

/// Adds the ops that make or use the logits, and every other value of their size that those lead to.
LogicalResult addOpsOnLogits(LossRegion &region) {
  Value logits = region.loss.getLogits();
  DenseMap<Value, int64_t> rowAxes{{logits, 0}};
  for (SmallVector<Value> pending{logits}; !pending.empty();) {
    Value known = pending.pop_back_val();
    SmallVector<Operation *> neighbours(known.getUsers());
    neighbours.push_back(known.getDefiningOp());
    for (Operation *op : neighbours) {
      std::optional<RowAxes> axes = followRows(op, known, rowAxes[known]);
      if (!axes)
        return failure();
      auto [earlier, isNew] = region.axes.try_emplace(op, *axes);
      if (earlier->second.operands != axes->operands || earlier->second.results != axes->results)
        return failure();
      // The other side of a product has a row's features, and not its classes.
      if (!isNew || isa<MatmulOp>(op))
        continue;
      for (auto [value, axis] : llvm::zip(llvm::concat<Value>(op->getOperands(), op->getResults()),
                                          llvm::concat<int64_t>(axes->operands, axes->results)))
        if (axis != kNone && sizeOf(value) >= sizeOf(logits) && rowAxes.try_emplace(value, axis).second)
          pending.push_back(value);
    }
  }
  return success();
}

/// Adds the ops that lead out of the region and back in, as those between a row's log-sum and its probabilities do.
LogicalResult addOpsBetween(LossRegion &region) {
  mlir::Block &block = *region.loss->getBlock();
  DenseSet<Operation *> leadsIn;
  for (Operation &op : llvm::reverse(block))
    if (region.contains(&op) || llvm::any_of(op.getUsers(), [&](Operation *user) { return leadsIn.contains(user); }))
      leadsIn.insert(&op);

  for (Operation &op : block) {
    for (mlir::OpOperand &use : op.getOpOperands()) {
      auto operand = cast<mlir::OpResult>(use.get());
      if (!leadsIn.contains(&op) || !region.contains(operand.getOwner()))
        continue;
      int64_t axis = region.rowAxisOf(operand);
      std::optional<RowAxes> axes = axis == kNone ? std::nullopt : followRows(&op, operand, axis);
      if (!axes || region.axes.try_emplace(&op, *axes).first->second.operands[use.getOperandNumber()] != axis)
        return failure();
    }
    if (region.contains(&op))
      region.ops.push_back(&op);
  }
  return success();
}

} // namespace

std::optional<LossRegion> LossRegion::around(CrossEntropyOp loss) {
  LossRegion region;
  region.loss = loss;
  if (failed(addOpsOnLogits(region)) || failed(addOpsBetween(region)))
    return std::nullopt;
  for (Operation *op : region.ops)
    for (mlir::OpResult result : op->getResults())
      if (!llvm::all_of(result.getUsers(), [&](Operation *user) { return region.contains(user); }))
        region.outputs.push_back(result);
  return region;
}

} // namespace hlx
