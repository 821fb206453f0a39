// losses, dx, dw = f(x)   ->   for each chunk c, after the one before:  losses[c], dx[c], part = f(x[c]);  dw += part
// The gradient of a sum of losses is known before the sum is, so a chunk's logits can go before the next are made.
#include "compiler/training/ChunkLoss.h"

#include "compiler/ir/PrefixSums.h"
#include "compiler/ir/Queries.h"
#include "compiler/training/Dependents.h"
#include "compiler/training/LossRegion.h"
#include "compiler/transforms/decompose/Decompose.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "mlir/IR/IRMapping.h"

namespace hlx {
namespace {

/// A grouped product skips whole tiles of this many rows.
constexpr int64_t kTileRows = GroupedMatmulOp::kAlignment;

int64_t inWholeTiles(int64_t rows) { return int64_t(llvm::alignTo(rows, kTileRows)); }

/// Zero where the logits are too small to matter.
int64_t chooseChunkRows(int64_t rows, int64_t classes) {
  constexpr int64_t kSmallLogits = 1 << 23, kLargestChunk = 1 << 28;
  // Each chunk reads the head again and adds to its gradient, and a short one leaves a large GPU idle.
  constexpr int64_t kWantedChunks = 4;
  if (rows * classes <= kSmallLogits || rows <= kTileRows)
    return 0;
  return std::max(std::min(inWholeTiles(rows / kWantedChunks), kLargestChunk / classes / kTileRows * kTileRows),
                  kTileRows);
}

/// The rows that have a label, moved to the front.
struct ScoredRows {
  /// `[rows]`: the place of each row, or -1.
  Value places;
  /// `[rows in whole tiles]`: the row at each place, or -1.
  Value rowAt;
  /// How many places the products must cover, in whole tiles.
  Value end;

  static ScoredRows of(Builder &b, CrossEntropyOp loss) {
    int64_t rows = sizeOf(loss.getLabels()), tiles = inWholeTiles(rows) / kTileRows;
    Value scored = isScored(b, loss);
    Value flags = b.reshape(b.pad(b.convert(scored, b.getI32Type()), 0, 0, tiles * kTileRows), {tiles, kTileRows});
    Value starts = sumsBefore(b, b.sum(flags, {1}), tiles + 1);
    Value ranks = b.add(sumsBefore(b, flags, kTileRows), b.unsqueeze(b.slice(starts, 0, 0, tiles), 1));
    Value places = b.select(scored, b.slice(b.reshape(ranks, {-1}), 0, 0, rows), -1.0);
    Value rowAt = b.scatter(ScatterKind::Replace, b.splat(b.getI32Type(), {1, tiles * kTileRows, 1}, -1),
                            b.reshape(places, {1, rows}), b.iota({1, rows, 1}, 1));
    Value usedTiles = b.div(b.add(b.element(starts, tiles), double(kTileRows - 1)), double(kTileRows));
    return {places, b.reshape(rowAt, {-1}), b.mul(usedTiles, double(kTileRows))};
  }
};

/// If the loss takes nothing from the region but each row's cross-entropy, every gradient of an ignored row is zero.
bool ignoredRowsGiveZeros(const LossRegion &region, const DenseSet<Value> &gradients) {
  return llvm::all_of(region.outputs, [&](Value output) {
    return output == CrossEntropyOp(region.loss).getLosses() || gradients.contains(output);
  });
}

/// The op before which the chunks can stand: whatever they need is moved above it.
Operation *makeRoom(const LossRegion &region) {
  Operation *place = region.loss;
  for (Value output : region.outputs)
    for (Operation *user : output.getUsers())
      place = user->isBeforeInBlock(place) && !region.contains(user) ? user : place;

  DenseSet<Operation *> needed(region.ops.begin(), region.ops.end());
  SmallVector<Operation *> moved;
  for (Operation *op = region.ops.back(); op && place->isBeforeInBlock(op); op = op->getPrevNode())
    if (needed.contains(op)) {
      for (Value operand : op->getOperands())
        needed.insert(operand.getDefiningOp());
      if (!region.contains(op))
        moved.push_back(op);
    }
  for (Operation *op : llvm::reverse(moved))
    op->moveBefore(place);
  return place;
}

class Chunker {
public:
  Chunker(const LossRegion &region, bool skipsIgnoredRows) : region(region), b(Builder::before(makeRoom(region))) {
    if (skipsIgnoredRows)
      scored = ScoredRows::of(b, region.loss);
  }

  void run(int64_t chunkRows) {
    int64_t rows = scored ? sizeOf(scored->rowAt) : sizeOf(CrossEntropyOp(region.loss).getLabels());
    std::vector<SmallVector<Value>> parts(region.outputs.size());
    for (start = 0; start < rows; start += length) {
      length = std::min(chunkRows, rows - start);
      chunks.clear();
      for (Operation *op : region.ops)
        addChunkOf(op);
      anchors.clear();
      for (auto [output, own] : llvm::zip(region.outputs, parts)) {
        Value part = chunks.lookup(output);
        if (region.rowAxisOf(output) == RowAxes::kNone && !own.empty())
          part = b.add(own.pop_back_val(), part);
        own.push_back(part);
        anchors.push_back(beforeViews(part));
      }
    }
    for (auto [output, own] : llvm::zip(region.outputs, parts))
      Value(output).replaceAllUsesWith(joinParts(own, region.rowAxisOf(output)));
    for (Operation *op : llvm::reverse(region.ops))
      op->erase();
  }

private:
  /// The chunk's rows of a value from outside the region, once the chunk before is done.
  Value takeChunk(Value whole, int64_t axis) {
    if (axis != 0)
      return b.swapAxes(takeChunk(b.swapAxes(whole, 0, axis), 0), 0, axis);
    if (Value known = chunks.lookup(whole))
      return known;
    Value late = whole;
    for (Value anchor : anchors)
      late = b.make<AfterOp>(late.getType(), late, anchor);
    return chunks[whole] =
               scored ? b.takeRows(late, b.slice(scored->rowAt, 0, start, length)) : b.slice(late, 0, start, length);
  }

  void addChunkOf(Operation *op) {
    const RowAxes &axes = region.axes.at(op);
    b.location = op->getLoc();
    SmallVector<Value> operands;
    for (auto [operand, axis] : llvm::zip(op->getOperands(), axes.operands))
      operands.push_back(region.contains(operand.getDefiningOp()) ? chunks.lookup(operand)
                         : axis == RowAxes::kNone                 ? operand
                                                                  : takeChunk(operand, axis));
    auto shapeInChunk = [&](mlir::OpResult result) {
      Dims shape(shapeOf(result));
      if (int64_t axis = region.rowAxisOf(result); axis != RowAxes::kNone)
        shape[axis] = length;
      return shape;
    };

    mlir::OpResult first = op->getResult(0);
    if (isa<ConstantOp>(op)) {
      chunks[first] = b.splat(elementOf(first), shapeInChunk(first), *splatValue(first));
    } else if (isa<MatmulOp>(op) && scored) {
      chunks[first] = multiplyScoredRows(operands[0], operands[1], region.rowAxisOf(first) == RowAxes::kNone);
    } else {
      Operation *copy = b.clone(*op);
      copy->setOperands(operands);
      for (auto [result, own] : llvm::zip(op->getResults(), copy->getResults())) {
        own.setType(typeOf(own).clone(shapeInChunk(result)));
        chunks[result] = own;
      }
    }
  }

  /// One group holds the chunk's scored rows, and the product does no work past it.
  Value multiplyScoredRows(Value lhs, Value rhs, bool sumsOverRows) {
    Value count = b.min(b.max(b.sub(scored->end, double(start)), 0.0), double(length));
    Value bounds = b.mul(b.iota({2}, 0), count);
    if (sumsOverRows)
      return b.reshape(b.groupedMatmul(GroupAxis::Depth, lhs, rhs, bounds), {shapeOf(lhs)[0], shapeOf(rhs)[1]});
    return b.groupedMatmul(GroupAxis::Rows, lhs, b.unsqueeze(rhs, 0), bounds);
  }

  Value joinParts(ArrayRef<Value> parts, int64_t axis) {
    if (axis == RowAxes::kNone)
      return parts.front();
    Value whole = b.concat(parts, axis);
    return scored ? b.swapAxes(b.takeRows(b.swapAxes(whole, 0, axis), scored->places), 0, axis) : whole;
  }

  const LossRegion &region;
  Builder b;
  std::optional<ScoredRows> scored;
  /// The chunk that is being written, what it has of each value, and the results of the chunk before it.
  int64_t start = 0, length = 0;
  DenseMap<Value, Value> chunks;
  SmallVector<Value> anchors;
};

bool hasHead(const LossRegion &region) { return llvm::any_of(region.ops, llvm::IsaPred<MatmulOp>); }

} // namespace

void chunkLoss(ModuleOp module, std::optional<int64_t> chunkRows) {
  ModuleEditor editor(module);
  for (EntryOp entry : module.getOps<EntryOp>()) {
    bool hasChanged = false;
    for (auto pending = llvm::to_vector(entry.getOps<CrossEntropyOp>()); !pending.empty();) {
      CrossEntropyOp loss = pending.pop_back_val();
      ArrayRef<int64_t> shape = shapeOf(loss.getLogits());
      int64_t rows = chunkRows ? inWholeTiles(*chunkRows) : chooseChunkRows(shape[0], shape[1]);
      std::optional<LossRegion> region = rows > 0 && shape[0] > 1 ? LossRegion::around(loss) : std::nullopt;
      if (!region || !hasHead(*region))
        continue;
      llvm::erase_if(pending, [&](CrossEntropyOp other) { return region->contains(other); });
      Chunker(*region, ignoredRowsGiveZeros(*region, findGradients(entry, editor))).run(rows);
      hasChanged = true;
    }
    if (hasChanged)
      simplify(entry);
  }
}

} // namespace hlx
