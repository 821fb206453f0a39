// How the tensors of a product or of attention lie in memory. Configuration asks this to learn which engines can reach
// them, and code generation to print their addresses.
#pragma once

#include "compiler/backend/codegen/Hooks.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {

/// An operand of a product as the skeletons see it: [batch, outer, K], where `outer` is M or N.
struct MatrixOperand {
  Value value;
  /// In the order of the loads, so [batch, K, outer] if `isDepthMajor`.
  HookAxes axes;
  bool isDepthMajor;
};

inline bool isLeftDepthMajor(LoadOrder order) { return order == LoadOrder::ColumnMajor; }
inline bool isRightDepthMajor(LoadOrder order) { return order == LoadOrder::RowMajor; }

/// The order in which loads of the matrix run along the axis that is contiguous in memory.
LoadOrder contiguousOrder(const KernelContext &context, Value matrix);

/// What a kernel of `hlx.to_fragments` copies. A left operand counts as the right one of the transposed product.
MatrixOperand inputOfFragments(const KernelContext &context, LoadOrder order);
/// Its workgroups take this many rows, which are whole matrices on every device.
inline constexpr int64_t kFragmentRows = 32;

/// The region of a matmul kernel, as its skeleton sees it. That takes fragments only on the right, so with fragments on
/// the left it finds the transposed result: the operands change places, and so do M and N.
struct ProductRegion {
  explicit ProductRegion(const KernelContext &context);

  /// For the left and the right one of two operands: the order in which they are contiguous in memory.
  std::pair<LoadOrder, LoadOrder> contiguousOrders(Value left, Value right) const;
  MatrixOperand lhs(LoadOrder order) const;
  MatrixOperand rhs(LoadOrder order) const;
  /// The bounds of the groups, or null.
  Value bounds() const { return grouped ? grouped.getBounds() : fused ? Value(fused.getBounds()) : Value(); }
  bool hasGroupsOfDepth() const { return grouped && grouped.getAxis() == GroupAxis::Depth; }
  bool isInt8() const { return fused && fused.isInt8(); }
  bool isTransposed() const { return isInFragments(op.getLhs()); }
  bool readsFragments() const { return isTransposed() || isInFragments(op.getRhs()); }
  /// The K of the second product, or zero if there is none.
  int64_t thinDepth() const { return fused && fused.getThinLhs() ? shapeOf(fused.getThinLhs())[1] : 0; }
  MatrixOperand thinLhs(LoadOrder order) const;
  MatrixOperand thinRhs(LoadOrder order) const;
  /// Whether the right operand is a weight in blocks, and each of its columns is whole runs of them.
  bool decodesRuns(LoadOrder rhsOrder) const;
  /// Whether subgroup matrices can take a `tile_m` that is no power of two.
  bool takesAnyTileHeight(LoadOrder lhsOrder) const;
  /// Whether tensor addressing can reach the operands and the results.
  bool isAddressable(LoadOrder lhsOrder, LoadOrder rhsOrder) const;

  const KernelContext &context;
  mutable ProductOpInterface op;
  /// Both are null for a plain product.
  mutable GroupedMatmulOp grouped;
  mutable FusedMatmulOp fused;
  /// Null if the product has one result.
  mutable UnzipOp unzip;
  MatmulSize size;
  /// All of K, also where groups share it out.
  int64_t depth;
  /// Of each result. Never transposed.
  HookAxes output;
  bool hasRowPrologue;
  /// Positions among the kernel's results. Column sums are in neither.
  SmallVector<unsigned> prologueResults, epilogueResults;
};

/// How many teams of subgroups share out the K of a tile, so that each subgroup has a matrix.
inline int64_t teamsOfTile(MatrixShapeAttr shape, int64_t m, int64_t n, int64_t threads) {
  return ceilDiv(threads / shape.getSubgroup(), ceilDiv(m, shape.getM()) * ceilDiv(n, shape.getN()));
}

/// The most shared memory through which the sums of matmul_subgroup.glsl reach its epilogue, if each subgroup has
/// `columns` and passes `matrices` rows of matrices at a time.
inline int64_t stripBytes(MatrixShapeAttr shape, int64_t threads, int64_t columns, int64_t matrices = 1,
                          bool isTransposed = false) {
  int64_t rows = matrices * shape.getM();
  return threads / shape.getSubgroup() * 4 * (isTransposed ? columns * (rows + 4) : rows * (columns + 8));
}

/// The shared memory of attention_tiles_shared.glsl.
inline int64_t sharedTileBytes(int64_t own, int64_t other, int64_t head) {
  return 4 * (own + other) * (head + 8) + 4 * own * (other + 4) + 2 * own * (other + 8);
}

/// The most shared memory that attention_matrices.glsl takes on any matrix shape.
inline int64_t matrixTileBytes(AttentionSize size, int64_t own, int64_t other) {
  int64_t otherPacks = other * ((roundUp(size.querySize, 16) + roundUp(size.valueSize, 16)) / kPackElements + 2);
  int64_t packs = std::max({otherPacks + 5 * own, own * (size.paddedHead() / kPackElements + 1), 10 * own});
  return kPackBytes * (packs + 6) + 8 * own + 16 * std::max(own, other);
}

/// The gradient of attention's scores, as attention_score_grads.glsl lays it out.
struct ScoreGradLayout {
  static constexpr int64_t kBlockQueries = 32, kMostElements = 1 << 30;
  AttentionSize size;

  int64_t paddedKeys() const { return roundUp(size.keys, 16); }
  int64_t elements() const { return size.batch * size.heads * roundUp(size.queries, kBlockQueries) * paddedKeys(); }
};

/// Whether attention's gradient stores that of the scores, and finds that of the queries as a product with it.
inline bool storesScoreGrads(const KernelContext &context) { return isa<MatmulConfigAttr>(context.configs().back()); }

SmallVector<AttentionPass, 2> passesOf(AttentionOpInterface op);
StringRef passName(AttentionPass pass);

/// A tensor of [batch, rows, heads, head size] that a pass reads or writes.
struct HeadTensor {
  /// As the skeletons call it.
  std::string name;
  Value value;
  bool isWritten = false;

  HookAxes axes() const { return HookAxes::rowMajor(shapeOf(value)); }
};

/// Those that it reads come first.
SmallVector<HeadTensor> tensorsOf(AttentionOpInterface op, AttentionPass pass);

} // namespace hlx
