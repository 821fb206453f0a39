// Hooks through which tiled skeletons reach tensors. Each takes the coordinates of all axes but one, and a `quad`:
// the number of a group of four elements along the remaining axis. Loads give zeros outside the tensor, and stores
// leave out what is outside.
#pragma once

#include "compiler/backend/codegen/Emitter.h"

namespace hlx {

/// A way to address a tensor: the size and flat stride of each coordinate of a hook, with the quad's axis last.
struct HookAxes {
  Dims sizes, strides;
  /// If given, the skeleton covers each axis in tiles of this size, so an axis of whole tiles needs no check.
  Dims tiles;

  static HookAxes rowMajor(ArrayRef<int64_t> shape);
  /// With the last two axes exchanged.
  HookAxes transposed() const;
  HookAxes tiledBy(ArrayRef<int64_t> tile) const { return {sizes, strides, Dims(tile)}; }
  /// The flat index at coordinates named `i0`, `i1`, and so on.
  Index flat() const;
  /// The same, with `last` as the last coordinate.
  Index flat(const Index &last) const;
  /// `uint i0, ..., uint LAST`
  std::string parameters(StringRef last) const;
};

/// `vec4 NAME(uint i0, ..., uint quad)`
void emitQuadLoad(Emitter &emitter, StringRef name, Value value, const HookAxes &axes);

/// `uvec4 loadNAME(uint i0, ..., uint octet)`: eight matrix operands. They are one load if they lie ready in memory.
/// `loadClampedNAME` is the same inside the tensor, and outside it may give anything.
void emitOctetLoads(Shader &shader, Emitter &emitter, StringRef name, Value value, const HookAxes &axes);

/// `void NAME(uint i0, ..., uint quad, QUAD value)`: takes `value` for `root`, and stores the given results.
void emitQuadStore(Emitter &emitter, StringRef name, Value root, ArrayRef<unsigned> results, const HookAxes &axes);

/// A tensor in memory whose address is linear in the coordinates.
struct StridedTensor {
  Memory memory;
  Index address;

  int64_t stride(size_t axis) const { return address.strideOf(joined("i", axis)); }
  /// Whether the last axis is contiguous, and each row starts on 16 bytes.
  bool hasAlignedRows(const HookAxes &axes) const;
};

/// Where a value lies, if it is a strided view of one of the kernel's operands.
std::optional<StridedTensor> asStrided(const Shader &shader, Value value, const HookAxes &axes);
std::optional<StridedTensor> asStrided(const Memory &memory, const HookAxes &axes);

/// The positions of the kernel's results that `accepts`.
SmallVector<unsigned> resultsWhere(const KernelContext &context, llvm::function_ref<bool(Value)> accepts);
SmallVector<unsigned> allResults(const KernelContext &context);

} // namespace hlx
