// The sizes of the problem that a kernel's root poses.
#pragma once

#include "compiler/backend/target/Target.h"
#include "compiler/ir/Queries.h"

namespace hlx {

inline int64_t ceilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
inline int64_t roundUp(int64_t value, int64_t multiple) { return ceilDiv(value, multiple) * multiple; }

/// Up to this many rows, a product is bound by reading its right operand, and runs as matrix-vector kernels in f32.
inline constexpr int64_t kMatvecRows = 4;

/// An encoded weight is decoded in runs of this many elements, which share their scales.
inline constexpr int64_t kDecodedRun = 32;

/// A weight that more tiles than this would each decode is decoded before its product, in copies of at most these
/// bytes.
inline constexpr int64_t kMostDecodings = 2, kLargestDecodedCopy = 256 << 20;

/// A thread of a row kernel that also sums columns holds this many vectors of a row, and of each sum.
inline constexpr int64_t kVectorsWithColumnSums = 2;

/// A product or attention that also sums its result down the columns gives a sum for each so many rows. Its tiles are
/// multiples of them.
inline constexpr int64_t kRowsOfProductSum = 64, kRowsOfAttentionSum = 16;

/// A row kernel can also reduce the heads in its rows, up to this length. A thread holds one vector of each.
inline constexpr int64_t kLongestReducedHead = 256;

/// Beyond this, the 16 rows of keys and of values that a matrix instruction takes do not fit the shared memory.
inline constexpr int64_t kLongestHeadOnMatrices = 256;

/// On a product whose batch is the parts of a longer K, or a grouped one that is one such part: how many there are.
inline constexpr llvm::StringLiteral kSplitAttribute = "hlx.split_k";

struct MatmulSize {
  int64_t batch, m, n, k;
  /// As in a weight's gradient, and in the parts of a split product.
  bool isLeftTransposed = false;
  /// A tile needs at least these, as where the epilogue sums down the columns.
  int64_t fewestTileRows = 1;

  /// Groups along the depth count as a batch of their mean size.
  static MatmulSize of(ProductOpInterface op) {
    ArrayRef<int64_t> result = shapeOf(op->getResult(0));
    int64_t batch = product(result.drop_back(2)), depth = shapeOf(op.getLhs()).back();
    return {batch, result[result.size() - 2], result.back(), isa<GroupedMatmulOp>(op) ? ceilDiv(depth, batch) : depth,
            bool(beforeReshapes(op.getLhs()).getDefiningOp<TransposeOp>())};
  }

  bool isMatvec() const { return m <= kMatvecRows; }
};

/// A reduction's input as [outer, length, inner].
struct ReductionSize {
  int64_t outer = 1, length = 1, inner = 1;

  static ReductionSize of(ReductionOpInterface op) {
    ArrayRef<int64_t> shape = shapeOf(op.getReducedInput());
    int64_t axis = op.getReducedAxis();
    return {product(shape.take_front(axis)), shape[axis], product(shape.drop_front(axis + 1))};
  }

  bool operator==(const ReductionSize &) const = default;
};

/// The backward pass of attention has a dispatch for each side, so that each gradient has one writer and needs no
/// atomics.
enum class AttentionPass { Forward, QueryGrad, KeyGrad };

struct AttentionSize {
  int64_t batch, queries, heads, querySize, keys, keyHeads, valueSize;

  static AttentionSize of(AttentionOpInterface op) {
    ArrayRef<int64_t> query = shapeOf(op.getQuery()), value = shapeOf(op.getValue());
    return {query[0], query[1], query[2], query[3], value[1], value[2], value[3]};
  }

  /// The larger of the two head sizes, in whole matrices.
  int64_t paddedHead() const { return roundUp(std::max(querySize, valueSize), 16); }
  /// One thread stores each vector of the head, and another the row's statistics.
  int64_t fewestDecodingThreads() const { return paddedHead() < 512 ? 128 : 256; }
  bool fitsMatrixUnits(Target target) const {
    return usesMatrixUnits(target) && paddedHead() <= kLongestHeadOnMatrices;
  }
  /// So few queries cannot fill a matrix.
  bool isDecoding() const { return queries <= kMatvecRows; }
};

} // namespace hlx
