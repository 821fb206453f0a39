#include "compiler/backend/fusion/MatrixSums.h"

#include "compiler/backend/target/GraphQueries.h"

namespace hlx {
namespace {

bool isMatrixSum(Operation *op) {
  auto binary = dyn_cast<BinaryOp>(op);
  return binary && binary.getKind() == BinaryKind::Add && isFloat(binary) && rankOf(binary) == 2;
}

/// Whether the value is only an addend of a larger sum.
bool isPartOfSum(Value value) {
  Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
  return user && (isMatrixSum(user) || (isFloatCast(user) && isPartOfSum(user->getResult(0))));
}

} // namespace

SmallVector<BinaryOp> findMatrixSums(EntryOp entry) {
  return llvm::filter_to_vector(entry.getOps<BinaryOp>(),
                                [](BinaryOp op) { return isMatrixSum(op) && !isPartOfSum(op); });
}

SmallVector<Value> addendsOf(BinaryOp sum) {
  SmallVector<Value> addends, pending{sum.getRhs(), sum.getLhs()};
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (next.hasOneUse() && (isMatrixSum(op) || isFloatCast(op)))
      for (Value operand : llvm::reverse(op->getOperands()))
        pending.push_back(operand);
    else
      addends.push_back(next);
  }
  return addends;
}

void replaceAddends(BinaryOp sum, ArrayRef<Value> addends) {
  if (!llvm::is_contained(addends, Value()))
    return;
  Builder b = Builder::before(sum);
  Value total;
  for (Value addend : llvm::make_filter_range(addends, [](Value each) { return bool(each); }))
    total = total ? b.add(total, b.convert(addend, elementOf(sum))) : b.convert(addend, elementOf(sum));
  sum.replaceAllUsesWith(total);
}

} // namespace hlx
