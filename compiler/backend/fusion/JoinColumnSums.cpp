// column_sum(kernel(x))   ->   one kernel,      where that is a row kernel, a product or attention's gradient
//
// These are the first stages of the gradients of biases and gains, which ColumnSums.cpp has cut to suit such a kernel.
#include "compiler/backend/fusion/ColumnSums.h"
#include "compiler/backend/fusion/GroupGraph.h"
#include "compiler/backend/target/GraphQueries.h"

namespace hlx {
namespace {

bool rowKernelTakes(const GroupGraph &graph, const Group &host, const Node &sum, const BackendOptions &options) {
  const Domain &rows = host.domain, &parts = sum.domain;
  auto isAtHand = [&](const NodeInput &input) {
    return graph.groupOf(input) != &host || isInStepOrPerRow(input, rows);
  };
  return rows.length == parts.inner && rows.outer == parts.outer * parts.length &&
         suitsRowKernel({parts.outer, parts.length, parts.inner}, options) && llvm::all_of(sum.inputs, isAtHand);
}

bool productTakes(const GroupGraph &graph, const Group &host, const Node &sum, const BackendOptions &options) {
  auto isAtHand = [&](const NodeInput &input) {
    return graph.groupOf(input) != &host || input.divisor == NodeInput::kInStep;
  };
  auto isUnzip = [](const Node *node) { return isa<UnzipOp>(node->op); };
  const Domain &parts = sum.domain;
  return host.prologueNodes == 0 && llvm::none_of(host.nodes, isUnzip) && parts.length == kRowsOfProductSum &&
         takesPartialSums(host.nodes.front()->op, {parts.outer * parts.length, parts.inner}, options) &&
         llvm::all_of(sum.inputs, isAtHand);
}

bool attentionTakes(const Group &host, const Node &sum, const BackendOptions &options) {
  Value grads = attentionGradSummedBy(cast<ReduceOp>(sum.op));
  auto sumsThem = [&](const Node *node) { return node->isColumnSum() && node->inputs.front().value == grads; };
  return sum.inputs.size() == 1 && sum.inputs.front().value == grads && llvm::none_of(host.nodes, sumsThem) &&
         attentionTakesPartialSums(host.nodes.front()->op, options);
}

bool takesColumnSum(const GroupGraph &graph, const Group &host, const Node &sum, const BackendOptions &options) {
  auto sums = llvm::to_vector(llvm::make_filter_range(host.nodes, std::mem_fn(&Node::isColumnSum)));
  if (sums.size() >= kMaxColumnSumsOfKernel || graph.earliestLevel(sum, &host) > host.level ||
      !fitOneKernel(host.nodes, &sum))
    return false;
  switch (host.domain.root) {
  case KernelRoot::Row:
    return (sums.empty() || sums.front()->domain == sum.domain) && rowKernelTakes(graph, host, sum, options);
  case KernelRoot::Matmul:
    return productTakes(graph, host, sum, options);
  case KernelRoot::Attention:
    return attentionTakes(host, sum, options);
  default:
    return false;
  }
}

/// A kernel that makes a whole tensor of the sum's terms, or a row kernel that reads one.
Group *findHostOf(const GroupGraph &graph, const Group &group, const BackendOptions &options) {
  const Node &sum = *group.nodes.front();
  for (const NodeInput &input : sum.inputs) {
    Group *maker = graph.groupOf(input);
    // Attention's terms may be filled up with zeros.
    bool isWhole = sizeOf(input.value) == sum.domain.size * sum.domain.length;
    if (!isWhole && !isAttention(input.value.getDefiningOp()))
      continue;
    SmallVector<Group *> holders{maker};
    for (const Node *reader : graph.readersOf(input.value))
      if (Group *holder = graph.groupOf(*reader); holder->domain.root == KernelRoot::Row)
        holders.push_back(holder);
    for (Group *host : holders)
      if (host && host->level <= group.level && takesColumnSum(graph, *host, sum, options))
        return host;
  }
  return nullptr;
}

} // namespace

void joinColumnSums(GroupGraph &graph, const BackendOptions &options) {
  for (Group &group : graph.groups) {
    if (group.domain.root != KernelRoot::Column || group.nodes.size() != 1 ||
        !isFloatSum(cast<ReduceOp>(group.nodes.front()->op)))
      continue;
    if (Group *host = findHostOf(graph, group, options))
      graph.merge(group, *host);
  }
}

} // namespace hlx
