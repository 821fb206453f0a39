// Fusion's second step: which nodes share a kernel.
#pragma once

#include "compiler/backend/fusion/Nodes.h"

namespace hlx {

struct Group {
  Domain domain;
  SmallVector<const Node *> nodes;
  /// Greater than the level of every group that it reads from.
  int64_t level = 0;
  bool hasConsumers = false;
  /// The first nodes of a matmul group may be a row kernel that makes its left operand.
  size_t prologueNodes = 0;
  /// A concatenation that the kernel's results fill in place, and that it reads itself.
  const Node *repeated = nullptr;
};

/// The groups in an order in which they can run.
std::vector<Group> groupNodes(const std::deque<Node> &nodes, const BackendOptions &options);

/// Replaces the ops of an entry by a kernel for each group.
void outlineKernels(EntryOp entry, ArrayRef<Group> groups);

} // namespace hlx
