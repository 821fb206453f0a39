#include "compiler/transforms/simplify/Simplify.h"

#include "compiler/transforms/decompose/Decompose.h"
#include "compiler/transforms/simplify/Rules.h"

namespace hlx {
namespace {

using mlir::OperationEquivalence;

/// Ops are equal if they compute the same, wherever they came from.
struct SameComputation : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(const Operation *op) {
    return OperationEquivalence::computeHash(const_cast<Operation *>(op), OperationEquivalence::directHashValue,
                                             OperationEquivalence::ignoreHashValue,
                                             OperationEquivalence::IgnoreLocations);
  }

  static bool isEqual(const Operation *first, const Operation *second) {
    auto *lhs = const_cast<Operation *>(first), *rhs = const_cast<Operation *>(second);
    auto isMarker = [](Operation *op) { return op == getEmptyKey() || op == getTombstoneKey(); };
    return lhs == rhs || (!isMarker(lhs) && !isMarker(rhs) && lhs->getName() == rhs->getName() &&
                          lhs->getRawDictionaryAttrs() == rhs->getRawDictionaryAttrs() &&
                          llvm::equal(lhs->getOperands(), rhs->getOperands()) &&
                          llvm::equal(lhs->getResultTypes(), rhs->getResultTypes()) &&
                          lhs->getName().compareOpProperties(lhs->getPropertiesStorage(), rhs->getPropertiesStorage()));
  }
};

/// A write has no value to replace, and a kernel's region is closed to the rules.
bool isRewritable(Operation *op) { return op->getNumResults() > 0 && op->getNumRegions() == 0; }

bool hasEmptyOperand(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value operand) { return sizeOf(operand) == 0; });
}

/// One pass from the first op to the last. Replaced ops let go of their operands at once, so that rules see true use
/// counts, but are erased only at the end, so that no pointer dangles.
class Sweep {
public:
  explicit Sweep(bool sinksReshapes) : sinksReshapes(sinksReshapes) {}

  /// Returns whether anything changed.
  bool run(EntryOp entry) {
    mlir::Block &block = *entry.getBody();
    for (Operation *op = block.empty() ? nullptr : &block.front(); op;) {
      Operation *previous = op->getPrevNode();
      bool isReplaced = !retired.contains(op) && isRewritable(op) && visit(op);
      op = !isReplaced ? op->getNextNode() : previous ? previous->getNextNode() : &block.front();
    }
    eraseDeadOps(entry);
    return !retired.empty();
  }

private:
  bool visit(Operation *op) {
    rules::Replacement replacement = rewrite(op);
    if (replacement.empty()) {
      auto [earlier, isNew] = computed.insert(op);
      if (isNew)
        return false;
      replacement = (*earlier)->getResults();
    }
    op->replaceAllUsesWith(replacement);
    retire(op);
    return true;
  }

  rules::Replacement rewrite(Operation *op) {
    Builder b = Builder::before(op);
    if (rules::Replacement values = rules::removeEmpty(b, op); !values.empty())
      return values;
    if (rules::Replacement values = rules::foldConstants(b, op); !values.empty())
      return values;
    auto gather = dyn_cast<GatherOp>(op);
    if (Value value = gather ? rules::simplifyGather(b, gather, constants) : rules::simplifyView(b, op))
      return {value};
    if (Value value = rules::simplifyArithmetic(b, op))
      return {value};
    return sinksReshapes ? rules::sinkReshape(b, op) : rules::Replacement();
  }

  void retire(Operation *root) {
    SmallVector<Operation *> stack{root};
    while (!stack.empty()) {
      Operation *op = stack.pop_back_val();
      if (!isDead(op) || !isRewritable(op) || !retired.insert(op).second)
        continue;
      if (auto found = computed.find(op); found != computed.end() && *found == op)
        computed.erase(found);
      for (Value operand : op->getOperands())
        stack.push_back(operand.getDefiningOp());
      op->dropAllReferences();
    }
  }

  bool sinksReshapes;
  DenseSet<Operation *, SameComputation> computed;
  DenseSet<Operation *> retired;
  ConstantEvaluator constants{1 << 20};
};

void simplifyEntry(EntryOp entry, bool sinksReshapes) {
  for (Operation &op : llvm::make_early_inc_range(*entry.getBody()))
    if (isa<AttentionOp>(op) && hasEmptyOperand(&op))
      decomposeOp(&op);
  for (Operation &op : llvm::make_early_inc_range(*entry.getBody()))
    if (isComposite(&op) && hasEmptyOperand(&op))
      decomposeOp(&op);
  eraseDeadOps(entry);
  // A later sweep finds only what was waiting for a value to lose its other users.
  constexpr int kMaxSweeps = 3;
  for (int sweep = 0; sweep < kMaxSweeps && Sweep(sinksReshapes).run(entry); ++sweep) {
  }
}

} // namespace

void simplify(EntryOp entry) { simplifyEntry(entry, false); }

void simplify(ModuleOp module) {
  for (EntryOp entry : module.getOps<EntryOp>())
    simplify(entry);
}

void sinkReshapes(ModuleOp module) {
  for (EntryOp entry : module.getOps<EntryOp>())
    simplifyEntry(entry, true);
}

} // namespace hlx
