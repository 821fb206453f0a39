#include "compiler/backend/fusion/GroupGraph.h"

#include "compiler/backend/fusion/ShaderLimits.h"

namespace hlx {

GroupGraph::GroupGraph(const std::deque<Node> &nodes) {
  for (const Node &node : nodes)
    for (const NodeInput &input : node.inputs)
      if (readers[input.value].empty() || readers[input.value].back() != &node)
        readers[input.value].push_back(&node);
}

int64_t GroupGraph::earliestLevel(const Node &node, const Group *except) const {
  int64_t level = 0;
  for (const NodeInput &input : node.inputs)
    if (Group *producer = groupOf(input); producer && producer != except)
      level = std::max(level, producer->level + 1);
  return level;
}

DenseSet<Value> GroupGraph::outsideInputs(const Group &group) const {
  DenseSet<Value> values;
  for (const Node *node : group.nodes)
    for (const NodeInput &input : node->inputs)
      if (groupOf(input) != &group)
        values.insert(input.value);
  return values;
}

bool fitOneKernel(ArrayRef<const Node *> first, ArrayRef<const Node *> second) {
  size_t code = 0;
  DenseSet<Value> inputs;
  for (const Node *node : llvm::concat<const Node *const>(first, second)) {
    for (Operation *op : node->inlined)
      code += codeSizeOf(op);
    for (const NodeInput &input : node->inputs)
      inputs.insert(input.value);
  }
  for (const Node *node : llvm::concat<const Node *const>(first, second))
    for (Value result : node->op->getResults())
      inputs.erase(result);
  return first.size() + second.size() <= kMaxKernelNodes && code <= kMaxKernelCode && inputs.size() <= kMaxKernelInputs;
}

void GroupGraph::add(const Node &node, Group &group) {
  group.nodes.push_back(&node);
  owners[node.op] = &group;
}

void GroupGraph::merge(Group &group, Group &host) {
  for (const Node *node : group.nodes)
    add(*node, host);
  host.hasConsumers |= group.hasConsumers;
  group.nodes.clear();
}

bool isInStepOrPerRow(const NodeInput &input, const Domain &rows) {
  return (input.divisor == NodeInput::kInStep && sizeOf(input.value) == rows.size) ||
         (input.divisor == rows.length && sizeOf(input.value) == rows.outer);
}

} // namespace hlx
