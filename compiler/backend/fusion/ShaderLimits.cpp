#include "compiler/backend/fusion/ShaderLimits.h"

#include "compiler/backend/target/GraphQueries.h"

#include "llvm/ADT/SetVector.h"

namespace hlx {
namespace {

/// Grows a node's expression outwards, nearest ops first, and stores each op that no longer fits.
void cutExpression(Operation *node, StoredOps &stored) {
  // Each of these is computed inside the node, or read by it.
  llvm::SmallSetVector<Operation *, 16> reached;
  auto reachOperandsOf = [&](Operation *op) {
    for (Value operand : op->getOperands()) {
      Operation *source = operand.getDefiningOp();
      while (isView(source) && !stored.nodes.contains(source))
        source = cast<ViewOpInterface>(source).getInput().getDefiningOp();
      if (source->getNumOperands() > 0 || isInMemory(source))
        reached.insert(source);
    }
  };
  reachOperandsOf(node);
  size_t computed = 0, code = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next];
    if (stored.nodes.contains(op) || isInMemory(op))
      continue;
    size_t operands = op->getNumOperands(), inputs = reached.size() - computed - 1 + operands;
    if (inputs > kMaxNodeInputs || code + codeSizeOf(op) > kMaxNodeCode) {
      stored.nodes.insert(op);
      continue;
    }
    ++computed;
    code += codeSizeOf(op);
    reachOperandsOf(op);
  }
}

} // namespace

int64_t branchLevelsOf(Operation *op) {
  if (auto concat = dyn_cast<ConcatOp>(op))
    return std::ssize(concat.getInputs());
  return isa<PadOp, GatherOp>(op) || isSwitch(op) ? 1 : 0;
}

size_t codeSizeOf(Operation *op) {
  // Where the lanes of a vector may part, each gets a copy of the branch and of its index arithmetic.
  constexpr size_t kCodeOfABranch = 6;
  return (isView(op) ? 0 : op->getNumOperands()) + kCodeOfABranch * branchLevelsOf(op);
}

void cutLargeExpressions(EntryOp entry, StoredOps &stored) {
  for (Operation &op : llvm::reverse(*entry.getBody()))
    if (stored.nodes.contains(&op) && !stored.assembled.contains(&op))
      cutExpression(&op, stored);
}

} // namespace hlx
