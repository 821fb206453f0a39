#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/ShaderLimits.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/ir/Builder.h"
#include "compiler/ir/Limits.h"
#include "compiler/transforms/decompose/Decompose.h"

namespace hlx {
namespace {

/// scatter add(base, ids, updates)   ->   base + one_hot(ids)^T x updates
/// In a short table a few rows get most of the updates, and the scatter kernel would add those one by one.
void scatterAsProduct(ScatterOp op) {
  constexpr int64_t kMaxRows = 1024, kMinColumns = 16, kMinUpdates = 128;
  ArrayRef<int64_t> table = shapeOf(op.getBase());
  int64_t count = shapeOf(op.getIndices())[1];
  if (op.getKind() != ScatterKind::Add || !isFloat(op) || table[0] != 1 || table[1] > kMaxRows ||
      table[2] < kMinColumns || count < kMinUpdates)
    return;
  Builder builder = Builder::before(op);
  Value hit = builder.compare(Predicate::Eq, builder.iota({table[1], count}, 0), op.getIndices());
  Value updates = builder.reshape(op.getUpdates(), {count, table[2]});
  Value sums = builder.reshape(builder.matmul(builder.convert(hit, elementOf(op)), updates), table);
  op.replaceAllUsesWith(splatValue(op.getBase()) == 0.0 ? sums : builder.add(op.getBase(), sums));
}

/// topk(x)   ->   scatter(rank of each element), where the rank counts the elements that come before it.
void topKAsRanking(TopKOp op) {
  int64_t rows = shapeOf(op.getInput())[0], columns = shapeOf(op.getInput())[1], k = shapeOf(op.getValues())[1];
  if (k <= kMaxTopK)
    return;
  Builder builder = Builder::before(op);
  Dims pairs{rows, columns, columns};
  Value own = builder.unsqueeze(op.getInput(), 2), other = builder.unsqueeze(op.getInput(), 1);
  Value ownIsNan = builder.compare(Predicate::Ne, own, own), otherIsNan = builder.compare(Predicate::Ne, other, other);
  Value larger = builder.either(builder.compare(Predicate::Gt, other, own),
                                builder.both(otherIsNan, builder.unary(UnaryKind::Not, ownIsNan)));
  Value equal = builder.either(builder.compare(Predicate::Eq, other, own), builder.both(ownIsNan, otherIsNan));
  Value earlier = builder.compare(Predicate::Lt, builder.iota(pairs, 2), builder.iota(pairs, 1));
  Value before = builder.convert(builder.either(larger, builder.both(equal, earlier)), builder.getI32Type());
  Value order = builder.scatter(ScatterKind::Replace, builder.splat(builder.getI32Type(), {rows, k, 1}, 0),
                                builder.sum(before, {2}), builder.iota({rows, columns, 1}, 1));
  Value indices = builder.reshape(order, {rows, k});
  op.replaceAllUsesWith(ValueRange{builder.reshape(builder.gather(own, indices), {rows, k}), indices});
}

/// The column kernel keeps one number for each sum, and a log-sum-exp needs two.
void logSumExpAlongRows(ReduceOp op) {
  if (op.getKind() != ReduceKind::LogSumExp || op.getAxis() == rankOf(op.getInput()) - 1)
    return;
  Builder builder = Builder::before(op);
  op.replaceAllUsesWith(builder.reduce(op.getKind(), builder.moveAxis(op.getInput(), op.getAxis(), -1), {-1}));
}

/// concat(a, b, ..., z)   ->   concat(concat(a, b, ...), ..., concat(..., z))
void concatAsTree(ConcatOp op) {
  Builder builder = Builder::before(op);
  SmallVector<Value> parts(op.getInputs());
  while (parts.size() > kMaxConcatParts) {
    size_t branches = llvm::divideCeil(parts.size(), kMaxConcatParts);
    size_t partsOfEach = llvm::divideCeil(parts.size(), branches);
    SmallVector<Value> joinedParts;
    for (size_t first = 0; first < parts.size(); first += partsOfEach)
      joinedParts.push_back(builder.concat(ArrayRef(parts).drop_front(first).take_front(partsOfEach), op.getAxis()));
    parts = std::move(joinedParts);
  }
  op.getInputsMutable().assign(parts);
}

/// concat(a x v, b x w) * factor   ->   concat(a x v * factor, b x w * factor)
/// The products then write their parts in place, as those of the gradient of joined adapters do.
void scaleInEpilogues(BinaryOp op) {
  auto concat = op.getLhs().getDefiningOp<ConcatOp>();
  Value factor = beforeViews(op.getRhs());
  auto isOwnProduct = [](Value part) { return part.hasOneUse() && isMatmul(part.getDefiningOp()); };
  if (op.getKind() != BinaryKind::Mul || !concat || !concat->hasOneUse() || sizeOf(factor) != 1 ||
      !llvm::all_of(concat.getInputs(), isOwnProduct))
    return;
  Builder builder = Builder::before(op);
  auto scaled = [&](Value part) { return builder.mul(part, builder.reshape(factor, {})); };
  op.replaceAllUsesWith(builder.concat(llvm::map_to_vector(concat.getInputs(), scaled), concat.getAxis()));
}

bool lacksKernel(Operation *op, FuseMode mode) {
  if (auto attention = dyn_cast<AttentionOpInterface>(op)) {
    AttentionSize size = AttentionSize::of(attention);
    return mode == FuseMode::None || std::max(size.querySize, size.valueSize) > kMaxHeadSize;
  }
  auto reduction = dyn_cast<ReductionOpInterface>(op);
  return isComposite(op) && (!reduction || mode == FuseMode::None || ReductionSize::of(reduction).length == 1);
}

} // namespace

void legalize(ModuleOp module, const BackendOptions &options) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    for (Operation &op : llvm::make_early_inc_range(*entry.getBody()))
      if (lacksKernel(&op, options.fuse))
        decomposeOp(&op);
    for (Operation &op : llvm::make_early_inc_range(*entry.getBody())) {
      if (auto write = dyn_cast<WriteOp>(op); write && sizeOf(write.getValue()) == 0)
        write.erase();
      else if (auto scatter = dyn_cast<ScatterOp>(op); scatter && options.fuse != FuseMode::None)
        scatterAsProduct(scatter);
      else if (auto topK = dyn_cast<TopKOp>(op))
        topKAsRanking(topK);
      else if (auto reduce = dyn_cast<ReduceOp>(op))
        logSumExpAlongRows(reduce);
      else if (auto concat = dyn_cast<ConcatOp>(op))
        concatAsTree(concat);
      else if (auto binary = dyn_cast<BinaryOp>(op))
        scaleInEpilogues(binary);
    }
    eraseDeadOps(entry);
  }
}

} // namespace hlx
