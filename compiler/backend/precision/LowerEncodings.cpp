// matmul(x, dequantize(w, scales))   ->   matmul(x, cast(w)) * scales
// any other dequantize(w, scales)    ->   cast(w) * scales
#include "compiler/backend/precision/LowerEncodings.h"

#include "compiler/ir/Builder.h"
#include "compiler/ir/Queries.h"
#include "compiler/transforms/simplify/Simplify.h"

namespace hlx {
namespace {

/// Multiplies every use of `values` by `scales`: after the product where that is the same, and else before the use.
void applyScales(Builder &b, Value values, Value scales) {
  Value scaled;
  for (mlir::OpOperand *use : llvm::to_vector(llvm::make_pointer_range(values.getUses()))) {
    Operation *user = use->getOwner();
    if (auto transpose = dyn_cast<TransposeOp>(user)) {
      applyScales(b, transpose, b.transpose(scales, transpose.getPermutation()));
    } else if (isa<MatmulOp>(user) && isRightOperandOfProduct(*use) && shapeOf(scales).end()[-2] == 1) {
      Value result = Builder::after(user).mul(user->getResult(0), scales);
      user->getResult(0).replaceAllUsesExcept(result, result.getDefiningOp());
    } else {
      scaled = scaled ? scaled : Builder::after(values.getDefiningOp()).mul(values, scales);
      use->set(scaled);
    }
  }
}

} // namespace

void lowerDequantize(DequantizeOp op) {
  Builder b = Builder::before(op);
  Value values = b.convert(op.getStored(), elementOf(op)), scales = op.getScales();
  op.replaceAllUsesWith(values);
  op.erase();
  if (scales) {
    Builder beforeValues = Builder::before(values.getDefiningOp());
    applyScales(beforeValues, values, scales);
  }
}

void lowerEncodings(ModuleOp module) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    SmallVector<DequantizeOp> ops = llvm::to_vector(entry.getOps<DequantizeOp>());
    llvm::for_each(ops, lowerDequantize);
    if (!ops.empty())
      simplify(entry);
  }
}

} // namespace hlx
