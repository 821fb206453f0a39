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

/// The two slices that are all the uses of a matrix, and the halves of its rows. Otherwise none.
SmallVector<SliceOp> halvesOf(Value value) {
  int64_t columns = shapeOf(value).back(), half = columns / 2;
  // A batch of sequences gets its axes back first.
  if (value.hasOneUse() && isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  SmallVector<SliceOp> halves(2);
  for (Operation *user : value.getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    bool isHalf = slice && slice.getAxis() + 1 == rankOf(value) && slice.getStride() == 1 &&
                  shapeOf(value).back() == columns && 2 * shapeOf(slice).back() == columns &&
                  slice.getStart() % half == 0;
    if (!isHalf || std::exchange(halves[slice.getStart() / half], slice))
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
  Value product = projection.multiply(b, elementOf(projection.result()));
  Type type = typeOf(product).clone({shapeOf(product)[0], shapeOf(product)[1] / 2});
  auto unzip = b.make<UnzipOp>(type, type, product);
  for (auto [half, result] : llvm::zip(halves, unzip->getResults()))
    half.replaceAllUsesWith(b.reshape(result, shapeOf(half)));
}

} // namespace

void interleaveGates(EntryOp entry) {
  for (Operation &op : llvm::make_early_inc_range(*entry.getBody()))
    if (std::optional<Projection> projection = Projection::of(op))
      interleaveGate(*projection);
  eraseDeadOps(entry);
}

} // namespace hlx
