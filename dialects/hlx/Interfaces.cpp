// The ops' answers to the questions of Interfaces.td, where they take more than a line.
#include "dialects/hlx/Ops.h"

#include "dialects/hlx/Interfaces.cpp.inc"

namespace hlx {
namespace {

/// The multiply-adds of one score and of its share of the result.
int64_t headSizes(AttentionOpInterface op) { return shapeOf(op.getQuery()).back() + shapeOf(op.getValue()).back(); }

} // namespace

int64_t AttentionOpInterface::countVisiblePairs() {
  ArrayRef<int64_t> query = shapeOf(getQuery());
  int64_t keys = shapeOf(getKey())[1], pairs = 0;
  std::optional<int64_t> ahead = getPosition() ? std::nullopt : getAhead(), behind = getBehind();
  for (int64_t row = 0; row < query[1]; ++row) {
    int64_t last = ahead ? std::min(row + *ahead, keys - 1) : keys - 1;
    int64_t first = behind ? std::max<int64_t>(row - *behind, 0) : 0;
    pairs += std::max<int64_t>(last - first + 1, 0);
  }
  return query[0] * query[2] * pairs;
}

int64_t AttentionOp::countFlops() { return 2 * AttentionOpInterface(*this).countVisiblePairs() * headSizes(*this); }

/// Seven products, where the forward pass has two: both dispatches compute the scores and their gradient again.
int64_t AttentionGradOp::countFlops() { return 7 * AttentionOpInterface(*this).countVisiblePairs() * headSizes(*this); }

bool AttentionOp::isMatrixOperand(mlir::OpOperand &operand) {
  return llvm::is_contained({&getQueryMutable(), &getKeyMutable(), &getValueMutable()}, &operand);
}

bool AttentionGradOp::isMatrixOperand(mlir::OpOperand &operand) {
  return llvm::is_contained(
      {&getQueryMutable(), &getKeyMutable(), &getValueMutable(), &getOutputMutable(), &getOutputGradMutable()},
      &operand);
}

int64_t MatmulOp::countFlops() { return 2 * sizeOf(getLhs()) * shapeOf(getRhs()).back(); }

/// Every row, or every step along the depth, belongs to one group at most.
int64_t GroupedMatmulOp::countFlops() { return 2 * sizeOf(getLhs()) * shapeOf(getRhs()).back(); }

int64_t FusedMatmulOp::countFlops() {
  return 2 * (sizeOf(getLhs()) + (getThinLhs() ? sizeOf(getThinLhs()) : 0)) * shapeOf(getRhs()).back();
}

KernelRoot ReduceOp::getKernelRoot() {
  return product(shapeOf(getInput()).drop_front(getAxis() + 1)) == 1 ? KernelRoot::Row : KernelRoot::Column;
}

} // namespace hlx
