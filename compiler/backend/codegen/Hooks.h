// Hooks are generated functions through which a skeleton reaches tensors. Each takes the coordinates of all axes but
// the last, along which it counts groups of neighbours that one instruction moves:
//
//   vector   four elements, as a vec4 or ivec4 whatever type they are stored in
//   pack     eight 16-bit matrix operands or sixteen 8-bit ones, as the raw bits of a uvec4
//
// Loads give zeros outside the tensor, and stores leave out what is outside.
#pragma once

#include "compiler/backend/codegen/Emitter.h"

namespace hlx {

inline constexpr int64_t kPackElements = 8, kPackBytes = 16;

inline int64_t elementsInPack(Value operand) { return elementOf(operand).isInteger(8) ? kPackBytes : kPackElements; }

/// A way to address a tensor: the size and flat stride of each coordinate of a hook, with the vectors' axis last.
struct HookAxes {
  Dims sizes, strides;
  /// If given, the skeleton covers each axis in tiles of this size, so an axis of whole tiles needs no check.
  Dims tiles;

  static HookAxes rowMajor(ArrayRef<int64_t> shape);
  /// With the last two axes exchanged.
  HookAxes transposed() const;
  /// With the last axis as two, of which the second has this length.
  HookAxes inRunsOf(int64_t length) const;
  HookAxes tiledBy(ArrayRef<int64_t> tile) const { return {sizes, strides, Dims(tile)}; }
  /// The flat index at coordinates named `i0`, `i1`, and so on.
  Index flat() const;
  /// The same, with `last` as the last coordinate.
  Index flat(const Index &last) const;
  /// `uint i0, ..., uint LAST`
  std::string parameters(StringRef last) const;
};

/// `vec4 NAME(uint i0, ..., uint nthVector)`
void emitVectorLoad(Emitter &emitter, StringRef name, Value value, const HookAxes &axes);

/// How many of that hook's loads would fetch elements that are not neighbours.
int64_t countScatteredLoads(const KernelContext &context, Value value, const HookAxes &axes);
/// Whether a matrix is a view whose neighbours lie apart in memory, along its rows and along its columns.
bool isScatteredView(Value matrix);

/// `uvec4 loadNAME(uint i0, ..., uint nthPack)`, which is one load if the operands lie ready in memory.
/// `loadClampedNAME` is the same inside the tensor, and outside it may give anything.
void emitPackLoads(Shader &shader, Emitter &emitter, StringRef name, Value value, const HookAxes &axes);

/// What a store hook does with a vector.
struct Stores {
  /// Positions among the kernel's results.
  SmallVector<unsigned> results;
  /// It leaves these in `columnTerms`, for partial_sums.glsl.
  SmallVector<Value> columnTerms;
};

/// `void NAME(uint i0, ..., uint nthVector, vec4 value)`, which takes `value` for `root`.
void emitVectorStore(Emitter &emitter, StringRef name, Value root, const Stores &stores, const HookAxes &axes);

/// Gives a shader what partial_sums.glsl needs for so many sums at once, if there are any.
void declarePartialSums(Shader &shader, int64_t count);

/// `void NAME(uint i0, ..., uint nthVector, vec4 value)` for the result of a column sum.
void emitPartialSumStore(Shader &shader, Emitter &emitter, StringRef name, ReduceOp sum, const HookAxes &axes);

/// The same as `storeResult`, but with the loads apart, so that a skeleton can start them early. If there are any, this
/// defines FETCHES_INPUTS, and the hook takes one more argument from
/// `EpilogueInputs loadEpilogueInputs(uint i0, ..., uint nthVector)`. With two roots, it takes a vector of each.
void emitEpilogueWithFetch(Shader &shader, Emitter &emitter, ValueRange roots, const Stores &stores,
                           const HookAxes &axes);

/// A tensor in memory whose address is linear in the coordinates.
struct StridedTensor {
  Memory memory;
  Index address;

  int64_t stride(size_t axis) const { return address.strideOf(joined("i", axis)); }
  /// Whether the last axis is contiguous, and each row starts on 16 bytes.
  bool hasAlignedRows(const HookAxes &axes) const;
};

/// Where a value lies, if it is a strided view of one of the kernel's operands.
std::optional<StridedTensor> asStrided(const KernelContext &context, Value value, const HookAxes &axes);
std::optional<StridedTensor> asStrided(const Memory &memory, const HookAxes &axes);

/// Results go by their position among the kernel's.
unsigned positionOfResult(const KernelContext &context, Value value);
SmallVector<unsigned> allResults(const KernelContext &context);

} // namespace hlx
