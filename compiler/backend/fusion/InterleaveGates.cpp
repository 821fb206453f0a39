// f(y[:, :N], y[:, N:]) with y = x w   ->   f(unzip(x interleave(w)))
//
// A thread then holds the sums of both halves, and the gate f is the product's epilogue. A weight with a row for each
// output is interleaved by its addresses alone.
#include "compiler/backend/fusion/Projections.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/ir/Queries.h"

namespace hlx {
namespace {

/// The columns of the two halves, a few of each in turn.
Value interleaveHalves(Builder &b, Value matrix) {
  Value byColumns = b.reshape(matrix, {shapeOf(matrix)[0], 2, -1, UnzipOp::kColumnsAtATime});
  return b.reshape(b.swapAxes(byColumns, 1, 2), shapeOf(matrix));
}

/// The two slices that are all the uses of a value, and its halves. Otherwise none.
SmallVector<SliceOp> halvesOf(Value value) {
  SmallVector<SliceOp> halves(2);
  int64_t half = shapeOf(value)[1] / 2;
  for (Operation *user : value.getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    if (!slice || slice.getAxis() != 1 || slice.getStride() != 1 || 2 * shapeOf(slice)[1] != shapeOf(value)[1] ||
        slice.getStart() % half != 0 || std::exchange(halves[slice.getStart() / half], slice))
      return {};
  }
  return llvm::is_contained(halves, SliceOp()) ? SmallVector<SliceOp>() : halves;
}

void interleaveGate(Projection projection) {
  SmallVector<SliceOp> halves = halvesOf(projection.result());
  // Along a row of the weight, four columns are only half a pack.
  bool copiesWeight = !projection.weightByOutputs();
  if (halves.empty() || !meetInGate(halves[0], halves[1]) || (copiesWeight && !projection.paysForCopyOfWeights()))
    return;
  Builder b = Builder::before(projection.op);
  projection.weight = interleaveHalves(b, projection.weight);
  if (copiesWeight)
    projection.weight.getDefiningOp()->setAttr(kStoredAttribute, b.getUnitAttr());
  if (projection.thinWeight)
    projection.thinWeight = interleaveHalves(b, projection.thinWeight);
  auto unzip =
      b.make<UnzipOp>(halves[0].getType(), halves[1].getType(), projection.multiply(b, elementOf(projection.result())));
  for (auto [half, result] : llvm::zip(halves, unzip->getResults()))
    half.replaceAllUsesWith(Value(result));
}

} // namespace

void interleaveGates(EntryOp entry) {
  for (Operation &op : llvm::make_early_inc_range(*entry.getBody()))
    if (std::optional<Projection> projection = Projection::of(op))
      interleaveGate(*projection);
  eraseDeadOps(entry);
}

} // namespace hlx
