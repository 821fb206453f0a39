// The groups of an entry while they are being formed, and which of them reads from which.
#pragma once

#include "compiler/backend/fusion/Groups.h"

namespace hlx {

class GroupGraph {
public:
  explicit GroupGraph(const std::deque<Node> &nodes);

  /// A group that has been merged into another stays here, without nodes.
  std::deque<Group> groups;

  Group *groupOf(const Node &node) const { return owners.lookup(node.op); }
  /// Null for a tensor that is in memory before any kernel runs.
  Group *groupOf(const NodeInput &input) const { return owners.lookup(input.value.getDefiningOp()); }
  SmallVector<const Node *, 2> readersOf(Value value) const { return readers.lookup(value); }

  /// The earliest level at which the node can run, leaving aside what it reads from `except`.
  int64_t earliestLevel(const Node &node, const Group *except = nullptr) const;
  DenseSet<Value> outsideInputs(const Group &group) const;

  void add(const Node &node, Group &group);
  void merge(Group &group, Group &host);

private:
  DenseMap<Operation *, Group *> owners;
  DenseMap<Value, SmallVector<const Node *, 2>> readers;
};

/// Whether one shader can hold all these nodes.
bool fitOneKernel(ArrayRef<const Node *> first, ArrayRef<const Node *> second);

/// Whether a row kernel that makes the input has it where it is read: element by element, or one for each row.
bool isInStepOrPerRow(const NodeInput &input, const Domain &rows);

// Once each node has a group, these merge groups, in this order.

/// Rounding to 8 bits joins the kernels that make its rows a head at a time.
void joinRoundingOfHeads(GroupGraph &graph, const BackendOptions &options);
/// A column sum joins a kernel that holds its terms.
void joinColumnSums(GroupGraph &graph, const BackendOptions &options);
/// Independent kernels of one shape become one.
void batchSiblings(GroupGraph &graph, const BackendOptions &options);

} // namespace hlx
