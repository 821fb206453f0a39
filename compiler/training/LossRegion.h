// The ops around a cross-entropy that hold a value for each row and class: the output head, what follows it, and their
// gradients. They treat each row by itself, or sum over the rows, so they can run on a few rows at a time.
#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// The axis of each operand and result of an op along which the rows lie. An operand without one serves all rows, as a
/// weight does. A result without one is a sum over the rows.
struct RowAxes {
  static constexpr int64_t kNone = -1;
  Dims operands, results;
};

struct LossRegion {
  CrossEntropyOp loss;
  /// In program order.
  SmallVector<Operation *> ops;
  DenseMap<Operation *, RowAxes> axes;
  /// The results that ops outside the region use.
  SmallVector<mlir::OpResult> outputs;

  /// Nothing if some op needs all rows of the logits at once, or if their gradient needs the whole loss.
  static std::optional<LossRegion> around(CrossEntropyOp loss);

  bool contains(Operation *op) const { return axes.contains(op); }
  int64_t rowAxisOf(mlir::OpResult result) const {
    return axes.at(result.getOwner()).results[result.getResultNumber()];
  }
};

} // namespace hlx
