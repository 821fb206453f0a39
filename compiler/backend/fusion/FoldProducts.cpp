// a x b + ... + c x d   ->   fused_matmul(a, b plus c, d) + ...      where c x d has a short sum
//
// Such a product, as an adapter's second factor is, takes its time in writing its result. Here it is one more step of
// the other's loop.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/MatrixSums.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {
namespace {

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
  replaceAddends(sum, addends);
}

} // namespace

void foldThinProducts(ModuleOp module, const BackendOptions &options) {
  // In f32 the arithmetic outweighs the traffic that this saves.
  if (!usesMatrixUnits(options.target) || options.fuse == FuseMode::None)
    return;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    for (BinaryOp sum : findMatrixSums(entry))
      foldSum(sum, options);
    eraseDeadOps(entry);
  }
}

} // namespace hlx
