// Small questions about ops that several stages of the backend ask.
#pragma once

#include "compiler/backend/target/Sizes.h"
#include "compiler/ir/Builder.h"
#include "compiler/ir/Queries.h"

namespace hlx {

inline bool isMatmul(Operation *op) { return isa<ProductOpInterface>(op); }
inline bool isAttention(Operation *op) { return isa<AttentionOpInterface>(op); }
inline bool isInt8Product(Operation *op) { return isa<FusedMatmulOp>(op) && cast<FusedMatmulOp>(op).isInt8(); }
inline bool isInFragments(Value matrix) { return bool(typeOf(matrix).getEncoding()); }
inline bool isRoot(Operation *op) { return isa<RootOpInterface>(op); }

/// Whether the entry is a step of generation.
inline bool fillsCaches(EntryOp entry) { return !entry.getOps<InsertOp>().empty(); }

/// Whether the op's result lies in memory before any kernel runs.
inline bool isInMemory(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return isa<ReadOp>(op) || (constant && !constant.getValue().isSplat());
}

/// A choice such as `accumulate` or `dropout rate > 0`, which is the same for all elements and often saves work.
inline bool isSwitch(Operation *op) {
  auto select = dyn_cast<SelectOp>(op);
  return select && sizeOf(select) > 1 && sizeOf(beforeViews(select.getCondition())) == 1 &&
         (splatValue(select.getOnTrue()) || splatValue(select.getOnFalse()));
}

inline bool isFloatCast(Operation *op) {
  auto conversion = llvm::dyn_cast_or_null<CastOp>(op);
  return conversion && isFloat(conversion.getInput()) && isFloat(conversion);
}

inline Value beforeReshapesAndCasts(Value value) {
  Operation *op = value.getDefiningOp();
  return llvm::isa_and_nonnull<ReshapeOp>(op) || isFloatCast(op) ? beforeReshapesAndCasts(op->getOperand(0)) : value;
}

/// The result `[B, T, H, D]` of attention's gradient, if the op sums each kRowsOfAttentionSum of its T. Otherwise null.
inline Value attentionGradSummedBy(ReduceOp sum) {
  Value terms = beforeReshapesAndCasts(sum.getInput());
  if (auto pad = terms.getDefiningOp<PadOp>();
      pad && pad.getAxis() == 1 && pad.getStart() == 0 && pad.getStride() == 1 && rankOf(pad) == 4 &&
      shapeOf(pad.getInput()) == shapeOf(beforeReshapesAndCasts(pad.getInput())))
    terms = beforeReshapesAndCasts(pad.getInput());
  if (!terms.getDefiningOp<AttentionGradOp>() || sum.getKind() != ReduceKind::Sum)
    return {};
  ArrayRef<int64_t> shape = shapeOf(terms);
  ReductionSize parts{shape[0] * ceilDiv(shape[1], kRowsOfAttentionSum), kRowsOfAttentionSum, shape[2] * shape[3]};
  bool isWholeOrPadded = terms != beforeReshapesAndCasts(sum.getInput()) || shape[1] % kRowsOfAttentionSum == 0;
  return isWholeOrPadded && ReductionSize::of(sum) == parts ? terms : Value();
}

/// Whether the op gives the values of an encoded weight, in any float type.
inline bool decodesWeight(Operation *op) {
  return isa<DequantizeOp>(op) || ((isView(op) || isFloatCast(op)) && decodesWeight(op->getOperand(0).getDefiningOp()));
}

/// Whether the use is the given operand of an op of this kind, as in `isUseOf(use, &AfterOp::getAnchorMutable)`.
template <typename Op>
bool isUseOf(mlir::OpOperand &use, mlir::OpOperand &(Op::*operand)()) {
  auto op = dyn_cast<Op>(use.getOwner());
  return op && &(op.*operand)() == &use;
}

/// Whether an op of this kind reads the value, or one of the views of it that `isFollowed` accepts.
template <typename Op>
bool isReadBy(Value value, llvm::function_ref<bool(Operation *)> isFollowed = llvm::IsaPred<ReshapeOp>) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return isa<Op>(user) || (isFollowed(user) && isReadBy<Op>(user->getResult(0), isFollowed));
  });
}

/// Whether the value goes to a buffer.
inline bool isWritten(Value value) { return isReadBy<WriteOp>(value); }

/// An anchor only delays an op, which never reads it.
inline bool isAnchor(mlir::OpOperand &use) { return isUseOf(use, &AfterOp::getAnchorMutable); }

/// Whether a product or attention multiplies this operand, unlike the bounds of groups or a mask.
inline bool isMatrixOperand(mlir::OpOperand &use) {
  if (auto attention = dyn_cast<AttentionOpInterface>(use.getOwner()))
    return attention.isMatrixOperand(use);
  auto fused = dyn_cast<FusedMatmulOp>(use.getOwner());
  return isUseOf(use, &ProductOpInterface::getLhsMutable) || isRightOperandOfProduct(use) ||
         (fused && fused.isThinOperand(use));
}

/// Whether a kernel reads each element of a value only to compute the element at the same flat index, or, with
/// `orByRows`, also to reduce its row.
inline bool isReadInStep(Value value, bool orByRows = false) {
  SmallVector<Value> pending{value};
  DenseSet<Operation *> seen;
  while (!pending.empty())
    for (mlir::OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (isElementwise(user) || isa<ReshapeOp>(user) || isUseOf(use, &UpdateOpInterface::getBaseMutable)) {
        if (seen.insert(user).second)
          pending.push_back(user->getResult(0));
      } else if (orByRows && isa<ReductionOpInterface>(user)) {
        // A norm or a softmax computes each element of its result from the input's.
        if (sizeOf(user->getResult(0)) == sizeOf(value) && seen.insert(user).second)
          pending.push_back(user->getResult(0));
      } else if (!isa<YieldOp>(user)) {
        return false;
      }
    }
  return true;
}

/// The sizes of a kernel's reductions along rows. They differ if a row kernel also reduces the heads in its rows.
inline SmallVector<ReductionSize> rowSizesOf(KernelOp kernel) {
  auto sizes = llvm::map_to_vector(kernel.getOps<ReductionOpInterface>(), ReductionSize::of);
  llvm::erase_if(sizes, [](ReductionSize size) { return size.inner > 1; });
  return sizes;
}

/// The sums that a row kernel, a product or attention takes down the columns of each few of its rows.
inline SmallVector<ReduceOp> columnSumsOf(KernelOp kernel) {
  auto isDownColumns = [](ReduceOp op) { return op.getKernelRoot() == KernelRoot::Column; };
  return llvm::to_vector(llvm::make_filter_range(kernel.getOps<ReduceOp>(), isDownColumns));
}

/// For each op of a fused entry, the length of the longest chain of kernels that ends in it.
inline DenseMap<Operation *, int64_t> findKernelDepths(EntryOp entry) {
  DenseMap<Operation *, int64_t> depths;
  for (Operation &op : *entry.getBody()) {
    int64_t before = 0;
    for (Value operand : op.getOperands())
      before = std::max(before, depths.lookup(operand.getDefiningOp()));
    depths[&op] = before + (isa<KernelOp>(op) ? 1 : 0);
  }
  return depths;
}

/// Bytes of one element on the device.
inline int64_t deviceBytes(Type element) { return element.isInteger(1) ? 4 : element.getIntOrFloatBitWidth() / 8; }
inline int64_t bytesOf(Value value) { return sizeOf(value) * deviceBytes(elementOf(value)); }

} // namespace hlx
