#include "compiler/backend/fusion/ColumnSums.h"

#include "compiler/backend/codegen/Index.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/DeviceProfile.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"

#include "llvm/ADT/SetVector.h"

namespace hlx {
namespace {

/// Whether a few elementwise ops link the terms with a reduction along rows of the same shape, before or after them.
bool isNearRowReduction(Value terms, ReductionSize rows) {
  constexpr size_t kMostValues = 128;
  llvm::SetVector<Value> linked;
  linked.insert(terms);
  for (size_t next = 0; next < std::min(linked.size(), kMostValues); ++next) {
    SmallVector<Operation *> neighbours(linked[next].getUsers());
    neighbours.push_back(linked[next].getDefiningOp());
    for (Operation *op : neighbours) {
      if (auto reduction = dyn_cast<ReductionOpInterface>(op); reduction && ReductionSize::of(reduction) == rows)
        return true;
      if (!isElementwise(op) && !isa<ReshapeOp>(op))
        continue;
      linked.insert(op->operand_begin(), op->operand_end());
      linked.insert(op->getResult(0));
    }
  }
  return false;
}

bool isTallEnoughForSums(const MatmulTile &tile) { return tile.m >= kRowsOfProductSum && llvm::isPowerOf2_64(tile.m); }

/// Whether the terms would be an epilogue of such a product.
bool followProduct(Value terms, std::pair<int64_t, int64_t> size, const BackendOptions &options, int depth = 0) {
  constexpr int kMaxDepth = 8;
  Operation *op = beforeReshapes(terms).getDefiningOp();
  if (depth == kMaxDepth || !isElementwise(op))
    return takesPartialSums(op, size, options);
  return llvm::any_of(op->getOperands(),
                      [&](Value operand) { return followProduct(operand, size, options, depth + 1); });
}

/// `grads[B, T, H, D]   ->   [B x T / 16, H x D]`, with T filled up by zeros.
Value partialSumsOfHeads(Builder &b, Value grads) {
  ArrayRef<int64_t> shape = shapeOf(grads);
  Value padded = b.pad(b.convert(grads, b.getF32Type()), 1, 0, roundUp(shape[1], kRowsOfAttentionSum));
  return b.sum(b.reshape(padded, {-1, kRowsOfAttentionSum, shape[2] * shape[3]}), {1});
}

/// The results of attention's gradient that lie side by side in the terms' rows. Empty if those hold anything else.
SmallVector<Value> attentionGradsIn(Value terms, int64_t columns, const BackendOptions &options) {
  SmallVector<Value> grads{beforeReshapesAndCasts(terms)};
  auto concat = grads.front().getDefiningOp<ConcatOp>();
  if (concat && product(shapeOf(concat).drop_front(concat.getAxis())) == columns)
    grads = llvm::map_to_vector(concat.getInputs(), beforeReshapesAndCasts);
  int64_t rows = sizeOf(terms) / columns;
  bool areGrads = llvm::all_of(grads, [&](Value part) {
    return attentionTakesPartialSums(part.getDefiningOp(), options) && shapeOf(part)[0] * shapeOf(part)[1] == rows &&
           shapeOf(part)[0] == shapeOf(grads.front())[0];
  });
  return areGrads ? grads : SmallVector<Value>();
}

} // namespace

bool suitsRowKernel(ReductionSize size, const BackendOptions &options) {
  constexpr int64_t kFewestThreadsPerRow = 32;
  int64_t threadsPerRow = ceilDiv(size.inner, kLanes * kVectorsWithColumnSums);
  return size.inner % kLanes == 0 && threadsPerRow >= kFewestThreadsPerRow &&
         threadsPerRow <= limitsOf(options.target).threads &&
         size.outer * threadsPerRow >= options.profile->residentThreads() / 8;
}

int64_t partsForRowKernel(ReduceOp sum, const BackendOptions &options) {
  // With fewer rows in each part, the partial sums would be nearly as many bytes as the terms.
  constexpr int64_t kFewestRows = 8, kPartsPerUnit = 8;
  auto [outer, rows, columns] = ReductionSize::of(sum);
  if (outer != 1 || !isFloatSum(sum) || options.fuse == FuseMode::None)
    return 1;
  int64_t parts = std::clamp<int64_t>(rows / kFewestRows, 1, kPartsPerUnit * options.profile->computeUnits);
  while (rows % parts != 0)
    --parts;
  bool suits = suitsRowKernel({parts, rows / parts, columns}, options);
  return suits && isNearRowReduction(sum.getInput(), {rows, columns, 1}) ? parts : 1;
}

bool takesPartialSums(Operation *op, std::pair<int64_t, int64_t> terms, const BackendOptions &options) {
  auto fused = dyn_cast<FusedMatmulOp>(op);
  if (!usesMatrixUnits(options.target) || !(isa<MatmulOp>(op) || (fused && !fused.getBounds())))
    return false;
  auto matmul = cast<ProductOpInterface>(op);
  MatmulSize size = MatmulSize::of(matmul);
  // With fragments on the left, a thread's vectors run down the columns.
  if (terms != std::pair(size.batch * size.m, size.n) || size.m % kRowsOfProductSum != 0 || size.n % kLanes != 0 ||
      op->hasAttr(kSplitAttribute) || isInFragments(matmul.getLhs()))
    return false;
  TileChoice choice = chooseTile(options, size, MatmulOperands::Computed);
  return choice.forcedBy.empty() || isTallEnoughForSums(choice.tile);
}

bool attentionTakesPartialSums(Operation *op, const BackendOptions &options) {
  auto gradient = dyn_cast<AttentionGradOp>(op);
  return gradient && AttentionSize::of(gradient).fitsMatrixUnits(options.target);
}

Value partialSumsForMatrixKernel(ReduceOp sum, const BackendOptions &options) {
  auto [outer, rows, columns] = ReductionSize::of(sum);
  if (outer != 1 || columns == 1 || !isFloatSum(sum) || options.fuse == FuseMode::None)
    return {};
  Builder b = Builder::before(sum);
  if (SmallVector<Value> grads = attentionGradsIn(sum.getInput(), columns, options); !grads.empty()) {
    Value partials = b.concat(llvm::map_to_vector(grads, [&](Value part) { return partialSumsOfHeads(b, part); }), 1);
    // Attention then writes the parts in place.
    if (grads.size() > 1)
      partials.getDefiningOp()->setAttr(kStoredAttribute, b.getUnitAttr());
    return partials;
  }
  if (!followProduct(sum.getInput(), {rows, columns}, options))
    return {};
  return b.sum(b.reshape(sum.getInput(), {-1, kRowsOfProductSum, columns}), {1});
}

} // namespace hlx
