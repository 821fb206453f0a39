#include "compiler/backend/fusion/Nodes.h"

#include "compiler/backend/fusion/ShaderLimits.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

#include <numeric>

namespace hlx {
namespace {

/// Only the operands that a root walks row by row can come from the same kernel.
int64_t divisorOfRootOperand(mlir::OpOperand &use, const Domain &domain) {
  if (isUseOf(use, &CrossEntropyOp::getLabelsMutable))
    return domain.length;
  auto reduction = dyn_cast<ReductionOpInterface>(use.getOwner());
  bool isWalkedByRows =
      reduction ? use.get() == reduction.getReducedInput() : isUseOf(use, &ProductOpInterface::getLhsMutable);
  return isWalkedByRows ? NodeInput::kInStep : NodeInput::kOtherOrder;
}

/// The span at which an op that is no root reads an operand, if its own result is read at `span`.
int64_t spanThrough(mlir::OpOperand &use, int64_t span) {
  Operation *op = use.getOwner();
  if (divisorThrough(use, NodeInput::kInStep) == NodeInput::kInStep)
    return span;
  // A slice that keeps its shape reverses an axis.
  auto slice = dyn_cast<SliceOp>(op);
  return slice && shapeOf(slice) == shapeOf(slice.getInput())
             ? std::lcm(span, product(shapeOf(slice).drop_front(slice.getAxis())))
             : 0;
}

/// Follows the op's operands back to stored values.
Node collectNode(Operation *op, const StoredOps &stored) {
  Node node{.op = op, .domain = Domain::of(op), .isAssembled = stored.assembled.contains(op)};
  SmallVector<NodeInput> pending;
  for (mlir::OpOperand &use : op->getOpOperands())
    pending.push_back(isRoot(op) ? NodeInput{use.get(), divisorOfRootOperand(use, node.domain)}
                                 : NodeInput{use.get(), divisorThrough(use, NodeInput::kInStep), spanThrough(use, 1)});

  DenseSet<std::tuple<Value, int64_t, int64_t>> seen;
  DenseSet<Operation *> inlined;
  while (!pending.empty()) {
    NodeInput input = pending.pop_back_val();
    if (!seen.insert({input.value, input.divisor, input.span}).second)
      continue;
    Operation *source = input.value.getDefiningOp();
    if (stored.nodes.contains(source) || isInMemory(source)) {
      node.inputs.push_back(input);
      continue;
    }
    if (inlined.insert(source).second)
      node.inlined.push_back(source);
    for (mlir::OpOperand &use : source->getOpOperands())
      pending.push_back({use.get(), divisorThrough(use, input.divisor), spanThrough(use, input.span)});
  }
  return node;
}

} // namespace

Domain Domain::of(Operation *op) {
  Domain domain{.size = sizeOf(op->getResult(0))};
  if (auto root = dyn_cast<RootOpInterface>(op))
    domain.root = root.getKernelRoot();
  if (auto reduction = dyn_cast<ReductionOpInterface>(op)) {
    auto [outer, length, inner] = ReductionSize::of(reduction);
    return {domain.root, outer, length, inner, domain.root == KernelRoot::Row ? outer * length : domain.size};
  }
  return domain;
}

int64_t divisorThrough(mlir::OpOperand &use, int64_t divisor) {
  Operation *op = use.getOwner();
  auto view = dyn_cast<ViewOpInterface>(op);
  if (isAnchor(use))
    return NodeInput::kAnchor;
  if (isElementwise(op) || (view && view.keepsOrder()))
    return divisor;
  auto broadcast = dyn_cast<BroadcastOp>(op);
  if (!broadcast)
    return NodeInput::kOtherOrder;
  // A broadcast of the last axes repeats each element for a whole row.
  ArrayRef<int64_t> from = shapeOf(broadcast.getInput()), to = shapeOf(broadcast);
  for (; !from.empty() && from.back() == 1; from = from.drop_back(), to = to.drop_back())
    divisor *= to.back();
  return from == to ? divisor : NodeInput::kOtherOrder;
}

std::deque<Node> findNodes(EntryOp entry, const BackendOptions &options) {
  StoredOps stored = chooseStoredOps(entry, options);
  cutLargeExpressions(entry, stored);
  std::deque<Node> nodes;
  for (Operation &op : *entry.getBody())
    if (stored.nodes.contains(&op))
      nodes.push_back(collectNode(&op, stored));
  return nodes;
}

void explainDeclined(Operation *op, const BackendOptions &options, const llvm::Twine &reason) {
  if (options.explainFusion)
    mlir::emitRemark(op->getLoc(), "declined ") << reason;
}

} // namespace hlx
