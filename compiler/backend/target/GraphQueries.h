// Small questions about ops that several stages of the backend ask.
#pragma once

#include "compiler/backend/target/Target.h"
#include "compiler/ir/Queries.h"

namespace hlx {

inline bool isMatmul(Operation *op) { return isa<ProductOpInterface>(op); }
inline bool isAttention(Operation *op) { return isa<AttentionOpInterface>(op); }
inline bool isFloatCast(Operation *op) {
  return llvm::isa_and_present<CastOp>(op) && isFloat(op->getOperand(0)) && isFloat(op->getResult(0));
}

inline bool isActivation(Operation *op) {
  auto unary = llvm::dyn_cast_or_null<UnaryOp>(op);
  return unary && unary.getFunction().has(FunctionProperty::IsActivation);
}

/// Whether a kernel reads each element of a value only to compute the element at the same flat index, or, with
/// `orByRows`, also to reduce its row.
inline bool isReadInStep(Value value, bool orByRows = false) {
  SmallVector<Value> pending{value};
  DenseSet<Operation *> seen;
  while (!pending.empty())
    for (mlir::OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      bool isBase = isa<ScatterOp, InsertOp>(user) && use.getOperandNumber() == 0;
      if (isElementwise(user) || isa<ReshapeOp>(user) || isBase) {
        if (seen.insert(user).second)
          pending.push_back(user->getResult(0));
      } else if (!isa<YieldOp>(user) && !(orByRows && isa<ReduceOp, NormOp, SoftmaxOp, CrossEntropyOp>(user))) {
        return false;
      }
    }
  return true;
}

/// Bytes of one element on the device.
inline int64_t deviceBytes(Type element) { return element.isInteger(1) ? 4 : element.getIntOrFloatBitWidth() / 8; }
inline int64_t bytesOf(Value value) { return sizeOf(value) * deviceBytes(elementOf(value)); }

} // namespace hlx
