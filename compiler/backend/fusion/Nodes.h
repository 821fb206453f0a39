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

/// How a node reads a tensor: at its own flat index divided by `divisor`, or in some other order if that is zero.
/// So one is element by element, and a row's length is one value for each row.
struct NodeInput {
  Value value;
  int64_t divisor;
  /// The operand of the node's op through which it is read.
  unsigned operand;
};

/// An op whose results may be stored, with the expression that is computed on the way to it.
struct Node {
  Operation *op;
  Domain domain;
  /// In program order, without `op`. Cheap ops appear in several nodes.
  SmallVector<Operation *> inlined;
  SmallVector<NodeInput> inputs;
  /// A concatenation that needs no kernel, since its producers write their parts in place.
  bool isAssembled = false;
};

/// The nodes of an entry, in program order.
std::deque<Node> findNodes(EntryOp entry, const BackendOptions &options);

/// Says why a fusion at `op` was declined, if the user asked.
void explainDeclined(Operation *op, const BackendOptions &options, const llvm::Twine &reason);

} // namespace hlx
