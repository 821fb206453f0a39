#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Follows one axis of some value through the ops that use it, for as long as no entry depends on a later one.
class AxisFlow {
public:
  static constexpr int64_t kMixed = 0;

  explicit AxisFlow(int64_t length) : length(length) {}

  /// Finds the strides of an op's results from those of its operands.
  void visit(Operation *op);

  /// For each value that the axis has reached: the element at flat index `i` depends on no entry of the axis after
  /// `i / stride % length`. Or kMixed.
  DenseMap<Value, int64_t> strides;

private:
  int64_t follow(mlir::OpOperand &operand, int64_t stride, Value result) const;

  int64_t length;
};

} // namespace hlx
