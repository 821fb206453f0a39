// Small questions about ops that passes of every stage ask.
#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

inline bool isDead(Operation *op) { return op->use_empty() && !isa<WriteOp>(op); }

/// Erases the ops of an entry whose results nothing uses.
inline void eraseDeadOps(EntryOp entry) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*entry.getBody())))
    if (isDead(&op))
      op.erase();
}

/// The value under any reshapes.
inline Value beforeReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getInput();
  return value;
}

/// The value under any views.
inline Value beforeViews(Value value) {
  while (auto view = value.getDefiningOp<ViewOpInterface>())
    value = view.getInput();
  return value;
}

/// Whether the op is a view in which every element of the input appears.
inline bool rearranges(Operation *op) {
  auto view = llvm::dyn_cast_or_null<ViewOpInterface>(op);
  return view && view.keepsAllElements();
}

inline bool isRightOperandOfProduct(mlir::OpOperand &use) {
  auto product = dyn_cast<ProductOpInterface>(use.getOwner());
  return product && &use == &product.getRhsMutable();
}

inline bool isActivation(Operation *op) {
  auto unary = llvm::dyn_cast_or_null<UnaryOp>(op);
  return unary && unary.getFunction().has(FunctionProperty::IsActivation);
}

/// The `x` of `kind(x)`, or null.
inline Value argumentOf(Value value, UnaryKind kind) {
  auto op = value.getDefiningOp<UnaryOp>();
  return op && op.getKind() == kind ? op.getInput() : Value();
}

} // namespace hlx
