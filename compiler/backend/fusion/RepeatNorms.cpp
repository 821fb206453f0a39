// n = norm(x); n x a, n x b   ->   norm(x) x a, norm(x) x b      for products of few rows
//
// Such a product computes its norm as a prologue for next to nothing. If they shared one, the second would have to wait
// for the first, and decoding takes its time in such waits.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

#include "mlir/IR/IRMapping.h"

namespace hlx {
namespace {

/// The norm and the ops after it that each have one user, such as its gain. Empty if its statistics are used.
SmallVector<Operation *> chainFrom(NormOp norm) {
  if (!norm.getScale().use_empty())
    return {};
  SmallVector<Operation *> chain{norm};
  for (Value last = norm.getResult(); last.hasOneUse(); last = chain.back()->getResult(0)) {
    Operation *user = *last.user_begin();
    if (!isElementwise(user) && !isa<ReshapeOp>(user))
      break;
    chain.push_back(user);
  }
  return chain;
}

bool isLeftOfMatvec(mlir::OpOperand &use) {
  return isUseOf(use, &MatmulOp::getLhsMutable) && MatmulSize::of(cast<MatmulOp>(use.getOwner())).isMatvec();
}

} // namespace

void repeatNormsForMatvecs(EntryOp entry) {
  for (NormOp norm : llvm::to_vector(entry.getOps<NormOp>())) {
    SmallVector<Operation *> chain = chainFrom(norm);
    Value normed = chain.empty() ? Value() : chain.back()->getResult(0);
    if (!normed || normed.use_empty() || !llvm::all_of(normed.getUses(), isLeftOfMatvec))
      continue;
    for (mlir::OpOperand *use : llvm::to_vector(llvm::make_pointer_range(llvm::drop_begin(normed.getUses())))) {
      Builder b = Builder::before(use->getOwner());
      mlir::IRMapping copies;
      for (Operation *op : chain)
        b.clone(*op, copies);
      use->set(copies.lookup(normed));
    }
  }
}

} // namespace hlx
