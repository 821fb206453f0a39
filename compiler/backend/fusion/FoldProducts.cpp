// a x b + ... + c x d   ->   fused_matmul(a, b plus c, d) + ...      where c x d has a short sum
//
// Such a product, as an adapter's second factor is, takes its time in writing its result. Here it is one more step of
// the other's loop.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/backend/target/Tuning.h"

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

/// The addends of a tree of sums, from the left.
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

/// The K of a product on tiles that nothing else uses and that has no second product yet, or zero.
int64_t foldableDepth(Value addend) {
  auto fused = addend.getDefiningOp<FusedMatmulOp>();
  if (!addend.hasOneUse() || !(fused ? !fused.getThinLhs() : bool(addend.getDefiningOp<MatmulOp>())))
    return 0;
  MatmulSize size = MatmulSize::of(addend.getDefiningOp<ProductOpInterface>());
  return size.isMatvec() ? 0 : size.k;
}

Value withThinProduct(Builder &b, Value wide, MatmulOp thin) {
  auto product = wide.getDefiningOp<ProductOpInterface>();
  auto fused = wide.getDefiningOp<FusedMatmulOp>();
  Type type = bytesOf(thin) > bytesOf(wide) ? thin.getType() : wide.getType();
  return b.create<FusedMatmulOp>(wide.getLoc(), type, product.getLhs(), product.getRhs(),
                                 fused ? fused.getLhsScales() : Value(), fused ? fused.getRhsScales() : Value(),
                                 fused ? fused.getBounds() : Value(), thin.getLhs(), thin.getRhs());
}

void foldSum(BinaryOp sum, const BackendOptions &options) {
  // A longer one is worth a kernel whose loads run ahead of its products.
  constexpr int64_t kLongestThinSum = 128;
  SmallVector<Value> addends = addendsOf(sum);
  Builder b = Builder::before(sum);
  for (Value &addend : addends) {
    auto thin = addend.getDefiningOp<MatmulOp>();
    int64_t depth = thin ? foldableDepth(addend) : 0;
    auto *wide = llvm::find_if(addends, [&](Value other) { return other && foldableDepth(other) > 2 * depth; });
    if (depth == 0 || wide == addends.end() || depth > takeOverride(sum, options, "thin_depth", kLongestThinSum))
      continue;
    *wide = withThinProduct(b, *wide, thin);
    addend = Value();
  }
  if (llvm::erase(addends, Value()); addends.size() == addendsOf(sum).size())
    return;
  Value total;
  for (Value addend : addends)
    total = total ? b.add(total, b.convert(addend, elementOf(sum))) : b.convert(addend, elementOf(sum));
  sum.replaceAllUsesWith(total);
}

} // namespace

void foldThinProducts(ModuleOp module, const BackendOptions &options) {
  // In f32 the arithmetic outweighs the traffic that this saves.
  if (!usesMatrixUnits(options.target) || options.fuse == FuseMode::None)
    return;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    for (BinaryOp op : llvm::to_vector(entry.getOps<BinaryOp>()))
      if (isMatrixSum(op) && !isPartOfSum(op))
        foldSum(op, options);
    eraseDeadOps(entry);
  }
}

} // namespace hlx
