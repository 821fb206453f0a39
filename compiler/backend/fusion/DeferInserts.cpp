// attention(q, insert(cache, k, position))   ->   attention(q, select(row == position, k, cache)), and then the insert
//
// Decoding takes its time in waiting at barriers. Attention now rotates the one new query and key itself, and so
// follows the projections at once. The insert runs beside the next product.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace hlx {
namespace {

/// The elementwise ops and views that lead to a value, each after its operands. Empty if they are too many.
SmallVector<Operation *> shortExpressionOf(Value value) {
  constexpr size_t kMostOps = 32;
  llvm::SetVector<Operation *> ops;
  for (SmallVector<Value> pending{value}; !pending.empty() && ops.size() <= kMostOps;)
    if (Operation *op = pending.pop_back_val().getDefiningOp(); (isElementwise(op) || isView(op)) && ops.insert(op))
      llvm::append_range(pending, op->getOperands());
  if (ops.size() > kMostOps)
    return {};
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return sorted;
}

Value markInlined(Value value) {
  value.getDefiningOp()->setAttr(kInlinedAttribute, mlir::UnitAttr::get(value.getContext()));
  return value;
}

/// A copy of the value that its user computes by itself. A lookup is a branch, which would hold the user's loads back.
Value copyInlined(Builder &b, Value value) {
  mlir::IRMapping copies;
  for (Operation *op : shortExpressionOf(value)) {
    markInlined(b.clone(*op, copies)->getResult(0));
    for (Value operand : op->getOperands())
      if (auto lookup = operand.getDefiningOp<GatherOp>())
        lookup->setAttr(kStoredAttribute, b.getUnitAttr());
  }
  return copies.lookupOrDefault(value);
}

/// The write of an insert of one row that only `heads` reads, or null. Kernels round to FP8 only by storing.
WriteOp writeBehind(Value heads) {
  auto insert = beforeReshapes(heads).getDefiningOp<InsertOp>();
  if (!insert || shapeOf(insert.getUpdate())[1] != 1 || deviceBytes(elementOf(insert)) == 1 || !heads.hasOneUse() ||
      !insert.getResult().hasNUses(2))
    return {};
  auto writes = llvm::make_filter_range(insert->getUsers(), llvm::IsaPred<WriteOp>);
  return writes.empty() ? WriteOp() : cast<WriteOp>(*writes.begin());
}

void deferInsert(AttentionOp attention, mlir::OpOperand &heads, WriteOp write) {
  auto insert = write.getValue().getDefiningOp<InsertOp>();
  Builder b = Builder::before(attention);
  Value isNew = b.compare(Predicate::Eq, b.iota(shapeOf(insert), 1), b.reshape(insert.getPosition(), {-1, 1, 1}));
  Value rows = markInlined(b.select(markInlined(isNew), copyInlined(b, insert.getUpdate()), insert.getBase()));
  heads.set(b.reshape(rows, shapeOf(heads.get())));

  Value update = insert.getUpdate();
  Value late = Builder::after(attention).make<AfterOp>(update.getType(), update, attention.getResult());
  Operation *moved = Builder::after(late.getDefiningOp()).clone(*insert);
  cast<InsertOp>(moved).getUpdateMutable().set(late);
  write->moveAfter(moved);
  write.getValueMutable().set(moved->getResult(0));
}

} // namespace

void deferCacheInserts(EntryOp entry) {
  for (AttentionOp attention : llvm::to_vector(entry.getOps<AttentionOp>())) {
    WriteOp ofKeys = writeBehind(attention.getKey()), ofValues = writeBehind(attention.getValue());
    // With more texts, attention is bound by its arithmetic, to which the choice would add.
    if (AttentionSize size = AttentionSize::of(attention);
        !ofKeys || !ofValues || size.batch * size.queries > kMatvecRows)
      continue;
    Builder b = Builder::before(attention);
    attention.getQueryMutable().set(copyInlined(b, attention.getQuery()));
    deferInsert(attention, attention.getKeyMutable(), ofKeys);
    deferInsert(attention, attention.getValueMutable(), ofValues);
  }
  eraseDeadOps(entry);
}

} // namespace hlx
