// Fusion's first step: which values exist as tensors, and which are expressions inside their users.
#pragma once

#include "compiler/backend/target/Options.h"

#include <deque>

namespace hlx {

/// The index space that a kernel walks.
struct Domain {
  KernelRoot root = KernelRoot::Map;
  /// A reduction's input is [outer, length, inner].
  int64_t outer = 1, length = 1, inner = 1;
  /// The number of elements of the root's result; for a row kernel, of its input.
  int64_t size = 0;

  static Domain of(Operation *op);
  bool operator==(const Domain &) const = default;
};

/// A tensor that a node reads. To compute its element `i`, the node reads the tensor's element `i / divisor`. So a
/// divisor that is a row's length reads one value for each row.
struct NodeInput {
  static constexpr int64_t kInStep = 1;
  /// For a transpose, a lookup, and whatever else no divisor describes.
  static constexpr int64_t kOtherOrder = 0;
  /// The node only waits for the tensor.
  static constexpr int64_t kAnchor = -1;

  Value value;
  int64_t divisor;
  /// If it is positive, the node reads within the same aligned stretch of this length as its own element, in some
  /// order.
  int64_t span = 0;
};

/// The divisor at which an op that is no root reads an operand, if its own result is read at `divisor`.
int64_t divisorThrough(mlir::OpOperand &use, int64_t divisor);

/// An op whose results may be stored, with the expression that is computed on the way to it.
struct Node {
  Operation *op;
  Domain domain;
  /// The ops of that expression, without `op`. Cheap ops appear in several nodes.
  SmallVector<Operation *> inlined;
  SmallVector<NodeInput> inputs;
  /// A concatenation that needs no kernel, since its producers write their parts in place.
  bool isAssembled = false;

  bool isQuantize() const { return isa<QuantizeRowsOp>(op); }
  bool isColumnSum() const { return domain.root == KernelRoot::Column; }
};

/// The nodes of an entry, in program order.
std::deque<Node> findNodes(EntryOp entry, const BackendOptions &options);

/// Says why a fusion at `op` was declined, if the user asked.
void explainDeclined(Operation *op, const BackendOptions &options, const llvm::Twine &reason);

} // namespace hlx
