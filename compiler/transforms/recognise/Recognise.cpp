#include "compiler/transforms/recognise/Recognise.h"

#include "compiler/transforms/recognise/Patterns.h"
#include "compiler/transforms/simplify/Simplify.h"

namespace hlx {
namespace {

/// Patterns count uses, so the replaced ops go before the next kind is tried.
template <typename Op>
void rewriteAll(EntryOp entry, llvm::function_ref<Value(Builder &, Op)> pattern) {
  bool changed = false;
  for (Op op : llvm::to_vector(entry.getOps<Op>())) {
    Builder b = Builder::before(op);
    if (Value replacement = pattern(b, op)) {
      op->getResult(0).replaceAllUsesWith(replacement);
      changed = true;
    }
  }
  if (changed)
    simplify(entry);
}

} // namespace

LogicalResult recognise(ModuleOp module) {
  using namespace patterns;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    rewriteAll<BinaryOp>(entry, recogniseProduct);
    rewriteAll<SoftmaxOp>(entry, dropSoftmaxShift);
    rewriteAll<UnaryOp>(entry, stabiliseLog);
    rewriteAll<BinaryOp>(entry, recogniseExpm1);
    rewriteAll<SelectOp>(entry, [](Builder &, SelectOp guard) { return dropNanGuard(guard); });
    rewriteAll<AttentionOp>(entry, tidyAttention);
    rewriteAll<MatmulOp>(entry, recogniseAttention);
    extractBands(entry);
  }
  return success();
}

} // namespace hlx
