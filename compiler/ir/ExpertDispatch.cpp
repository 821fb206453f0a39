#include "compiler/ir/ExpertDispatch.h"

#include "compiler/ir/PrefixSums.h"

#include <bit>
#include <cmath>

namespace hlx {
namespace {

constexpr int64_t kAlignment = GroupedMatmulOp::kAlignment;

Value count(Builder &b, Value condition, int64_t axis) { return b.sum(b.convert(condition, b.getI32Type()), {axis}); }

/// The choices sorted by expert, with each expert's group padded to whole tiles.
struct Groups {
  /// `[E + 1]`
  Value bounds;
  /// `[N * K]`: where each choice went.
  Value rows;
  int64_t rowCount;
};

/// A stable counting sort in two levels: a choice's rank in its block, plus the counts of the blocks before.
Groups groupByExpert(Builder &b, Value choices, int64_t experts) {
  int64_t total = sizeOf(choices);
  // The levels cost `total * block` and `experts * (total / block)^2`.
  auto block = int64_t(std::bit_ceil(uint64_t(std::cbrt(double(total) * double(experts)))));
  int64_t blocks = llvm::divideCeil(total, block);
  // Counting experts from one makes the padding belong to none.
  Value keys = b.reshape(b.pad(b.add(b.reshape(choices, {total}), 1.0), 0, 0, blocks * block), {blocks, 1, block});

  Value isEarlier = b.compare(Predicate::Lt, b.iota({block, block}, 1), b.iota({block, block}, 0));
  Value ranks = count(b, b.both(isEarlier, b.compare(Predicate::Eq, keys, b.reshape(keys, {blocks, block, 1}))), 2);
  Value expertKeys = b.add(b.iota({experts, 1, 1}, 0), 1.0);
  Value counts = count(b, b.compare(Predicate::Eq, b.reshape(keys, {blocks, block}), expertKeys), 2);

  Value tiles = b.div(b.add(b.sum(counts, {1}), double(kAlignment - 1)), double(kAlignment));
  Value bounds = sumsBefore(b, b.mul(tiles, double(kAlignment)), experts + 1);
  Value starts = b.add(sumsBefore(b, counts, blocks), b.unsqueeze(b.slice(bounds, 0, 0, experts), 1));

  Value cells = b.add(b.mul(b.sub(b.reshape(keys, {blocks, block}), 1.0), double(blocks)), b.iota({blocks, block}, 0));
  Value rows = b.add(b.takeRows(b.reshape(starts, {experts * blocks}), cells), ranks);
  int64_t worstCase = total + std::min(experts, total) * (kAlignment - 1);
  return {bounds, b.slice(b.reshape(rows, {-1}), 0, 0, total), worstCase / kAlignment * kAlignment};
}

/// `[N, width] -> [N, K, width]` through one grouped product for each matrix.
Value runGrouped(Builder &b, Value tokens, Value choices, int64_t experts, ExpertBody body) {
  ArrayRef<int64_t> shape = shapeOf(choices);
  Groups groups = groupByExpert(b, choices, experts);
  // Rows of padding point outside the tokens, and so gather zeros.
  Value sources = b.scatter(ScatterKind::Replace, b.splat(b.getI32Type(), {1, groups.rowCount, 1}, -1),
                            b.reshape(groups.rows, {1, -1}), b.reshape(b.iota(shape, 0), {1, -1, 1}));
  Value results = body(b.takeRows(tokens, b.reshape(sources, {-1})), [&](Value rows, Value matrices) {
    return b.groupedMatmul(GroupAxis::Rows, rows, b.swapAxes(matrices, 1, 2), groups.bounds);
  });
  return b.takeRows(results, b.reshape(groups.rows, shape));
}

/// `[1, width] -> [1, K, width]`, reading only the chosen experts' matrices.
Value runChosen(Builder &b, Value token, Value choices, ExpertBody body) {
  int64_t chosen = sizeOf(choices), width = sizeOf(token);
  Value results = body(b.broadcast(token, {chosen, 1, width}), [&](Value rows, Value matrices) {
    return b.matmul(rows, b.swapAxes(b.takeRows(matrices, b.reshape(choices, {chosen})), 1, 2));
  });
  return b.reshape(results, {1, chosen, width});
}

} // namespace

Value dispatchToExperts(Builder &b, Value tokens, Value choices, int64_t experts, ExpertBody body) {
  return shapeOf(tokens)[0] == 1 ? runChosen(b, tokens, choices, body) : runGrouped(b, tokens, choices, experts, body);
}

} // namespace hlx
