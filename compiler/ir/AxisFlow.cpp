#include "compiler/ir/AxisFlow.h"

namespace hlx {
namespace {

std::optional<int64_t> when(bool condition, int64_t axis) { return condition ? std::optional(axis) : std::nullopt; }

/// The axis of the results that an axis of an operand becomes, if the op keeps its elements apart or in order.
std::optional<int64_t> followAxis(mlir::OpOperand &operand, int64_t axis) {
  Operation *op = operand.getOwner();
  int64_t last = rankOf(operand.get()) - 1;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return llvm::find(transpose.getPermutation(), axis) - transpose.getPermutation().begin();
  if (auto reduction = dyn_cast<ReductionOpInterface>(op); reduction && operand.get() == reduction.getReducedInput())
    return when(axis != reduction.getReducedAxis(), axis - (axis > reduction.getReducedAxis()));
  if (auto mover = dyn_cast<AlongAxisOpInterface>(op))
    return when(axis != mover.getAxis(), axis);
  if (isa<TopKOp>(op))
    return when(axis != last, axis);
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return when(axis != (&operand == &matmul.getLhsMutable() ? last : last - 1), axis);
  if (auto convolution = dyn_cast<ConvolutionOp>(op))
    return when(axis == 0 && &operand == &convolution.getInputMutable(), axis);
  if (auto gather = dyn_cast<GatherOp>(op))
    return when(axis != 1 || &operand == &gather.getIndicesMutable(), axis);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return when(axis != 1 || &operand == &scatter.getBaseMutable(), axis);
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    bool looksBack = attention.getAhead() && *attention.getAhead() <= 0 &&
                     shapeOf(attention.getQuery())[1] == shapeOf(attention.getKey())[1];
    bool isMatrix = attention.isMatrixOperand(operand);
    if (axis == 0)
      return when(isMatrix, 0);
    // Tokens lie along axis 1 of a query, key or value, and keys along axis 3 of a bias.
    return when(axis == (isMatrix ? 1 : 3) && (&operand == &attention.getQueryMutable() || looksBack), 1);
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
    std::optional<int64_t> target = followAxis(operand, int64_t(axis));
    return target ? stride / pitch * product(shapeOf(result).drop_front(*target + 1)) : kMixed;
  }
  return kMixed;
}

} // namespace hlx
