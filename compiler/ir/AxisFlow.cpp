#include "compiler/ir/AxisFlow.h"

namespace hlx {
namespace {

std::optional<int64_t> when(bool condition, int64_t axis) { return condition ? std::optional(axis) : std::nullopt; }

/// The axis of the results that an axis of an operand becomes, if the op keeps its elements apart or in order.
std::optional<int64_t> followAxis(Operation *op, unsigned operand, int64_t axis) {
  int64_t last = rankOf(op->getOperand(operand)) - 1;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return llvm::find(transpose.getPermutation(), axis) - transpose.getPermutation().begin();
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return when(axis != reduce.getAxis(), axis - (axis > reduce.getAxis()));
  if (isa<SliceOp, PadOp, ConcatOp>(op))
    return when(axis != op->getAttrOfType<mlir::IntegerAttr>("axis").getInt(), axis);
  if (isa<SoftmaxOp, NormOp, TopKOp>(op))
    return when(axis != last, axis);
  if (isa<MatmulOp>(op))
    return when(axis != (operand == 0 ? last : last - 1), axis);
  if (isa<GatherOp, ScatterOp>(op))
    return when(axis != 1 || operand == (isa<GatherOp>(op) ? 1 : 0), axis);
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    bool looksBack = attention.getAhead() && *attention.getAhead() <= 0 &&
                     shapeOf(attention.getQuery())[1] == shapeOf(attention.getKey())[1];
    return when(axis == 0 ? operand < 3 : axis == (operand < 3 ? 1 : 3) && (operand == 0 || looksBack),
                axis == 0 ? 0 : 1);
  }
  return when(isa<BroadcastOp>(op), axis);
}

} // namespace

void AxisFlow::visit(Operation *op) {
  for (Value result : op->getResults())
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (auto found = strides.find(operand.get()); found != strides.end()) {
        int64_t stride = found->second == kMixed ? kMixed : follow(operand, found->second, result);
        if (int64_t &known = strides.try_emplace(result, stride).first->second; known != stride)
          known = kMixed;
      }
}

int64_t AxisFlow::follow(mlir::OpOperand &operand, int64_t stride, Value result) const {
  Operation *op = operand.getOwner();
  if (isElementwise(op) || isa<ReshapeOp>(op))
    return stride;
  if (isa<AttentionOp>(op) && result != op->getResult(0))
    return kMixed;
  ArrayRef<int64_t> shape = shapeOf(operand.get());
  for (auto [axis, size] : llvm::enumerate(shape)) {
    int64_t pitch = product(shape.drop_front(axis + 1));
    if (stride % pitch != 0 || (pitch * size) % (stride * length) != 0)
      continue;
    std::optional<int64_t> target = followAxis(op, operand.getOperandNumber(), int64_t(axis));
    return target ? stride / pitch * product(shapeOf(result).drop_front(*target + 1)) : kMixed;
  }
  return kMixed;
}

} // namespace hlx
