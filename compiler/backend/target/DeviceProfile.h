// What the cost models know about one generation of GPUs. Each vendor has a file in profiles/, and
// runtime/device/Profiles.cpp tells which profile a device has.
#pragma once

#include "compiler/backend/target/Options.h"
#include "compiler/backend/target/Sizes.h"
#include "dialects/hlx/KernelConfig.h"

#include <span>

namespace hlx {

/// The M, N and K of a matrix instruction on 16-bit operands, and the size of the subgroup that runs it.
struct MatrixShape {
  int64_t m, n, k, subgroup;
  /// The K of the instruction on 8-bit integers.
  int64_t int8K;

  bool operator==(const MatrixShape &) const = default;
};

inline constexpr MatrixShape kNvidiaMatrix{16, 16, 16, 32, 32}, kRadeonMatrix{16, 16, 16, 32, 16};
inline constexpr MatrixShape kArcBMatrix{8, 16, 16, 16, 32}, kArcAMatrix{8, 8, 16, 8, 32};
/// Every profile with matrix units lists it, so that its tiles can be run on a CPU.
inline constexpr MatrixShape kLavapipeMatrix{8, 8, 8, 8, 8};
inline constexpr MatrixShape kKnownMatrices[] = {kNvidiaMatrix, kRadeonMatrix, kArcBMatrix, kArcAMatrix,
                                                 kLavapipeMatrix};

/// A workgroup of `threads` computes `m` by `n` sums, in steps of `k`. A step passes through shared memory whole, or
/// in two `halves`.
struct MatmulTile {
  Engine engine;
  int64_t m, n, k, threads, halves = 1;
};

struct MatmulCandidate {
  MatmulTile tile;
  /// What a GPU full of these tiles sustains.
  double teraflops;
  /// The least time for one step along K, when too few tiles are in flight to hide the loads.
  double stepMicroseconds;
  /// How many share a compute unit, if one alone is known to take nearly as long as they all do. Otherwise zero.
  int64_t together = 0;
};

/// A workgroup holds `own` rows and walks `other` at a time, or `otherOfLargeHeads` if a head has over 128 elements.
struct AttentionTile {
  int64_t own, other, otherOfLargeHeads;
};

/// A tile on subgroup matrices that beats the usual one for some attention.
struct LargeAttentionTile {
  AttentionPass pass;
  /// It serves heads of more than half of this size, up to all of it.
  int64_t head;
  int64_t fewestKeys;
  /// A causal mask or a window cuts through more of a large tile.
  bool takesBands;
  /// Each subgroup owns the rows of `matrices` matrices.
  int64_t own, other, matrices;
};

/// How to make kernels fit a GPU whose threads have fewer registers than NVIDIA's, or whose driver needs more.
struct RegisterBudget {
  /// The stages of a product on subgroup matrices.
  int64_t matrixStages = 2;
  /// Up to this head size, attention on subgroup matrices keeps its own rows in registers.
  int64_t longestHeadInRegisters = 256;
  /// Beyond it, the threads of a workgroup, and the most sums that each may hold.
  int64_t attentionThreads = 256, attentionSums = 64;
  /// Whether the loops of attention may stay rolled.
  bool rollsAttention = false;
  /// For attention in f32.
  int64_t threadsPerAttentionRow = 4;
};

struct DeviceProfile {
  const char *name;

  /// Of the generation's largest GPU, since too many workgroups cost a small one little.
  int64_t computeUnits;
  int64_t threadsPerComputeUnit;
  /// The most that one workgroup can have.
  int64_t sharedBytes, maxThreads;
  /// Its own first. Empty without matrix units.
  std::span<const MatrixShape> matrixShapes;

  double bytesPerMicrosecond;
  /// Of an empty dispatch behind a barrier.
  double dispatchMicroseconds;
  /// About what the GPU moves in that time.
  int64_t bytesPerDispatch;

  /// Of a kernel that only waits for memory.
  int64_t streamingThreads;

  std::span<const MatmulCandidate> matmulCandidates;
  /// The rows of tiles that run together.
  int64_t band;
  /// The most steps along K whose loads are in flight, on the engine `tensor_addressing`.
  int64_t maxStages;

  /// How many elements a thread of a product's row prologue can keep in registers, and what each costs.
  int64_t prologueElements;
  double prologueElementMicroseconds;
  /// A product reads its rows again after reducing them, and a tile of longer ones has left the cache by then.
  int64_t longestPrologueRow;

  AttentionTile attentionInRegisters, attentionOnSubgroupMatrices;
  /// The first that applies and fits is taken.
  std::span<const LargeAttentionTile> largeAttentionTiles;
  RegisterBudget registers;

  /// The tiles of products that read fragments. Without any, they take the usual ones.
  std::span<const MatmulCandidate> fragmentCandidates;
  /// From this many rows, those tiles gain more than it takes to copy the right operand into fragments.
  int64_t fewestFragmentRows = 0;
  /// The same for columns and the left operand. They are more, since the product must wait for an activation's copy.
  int64_t fewestFragmentColumns = 0;

  bool runs(Target target) const;

  /// So many threads fill the GPU.
  int64_t residentThreads() const { return computeUnits * threadsPerComputeUnit; }
};

ArrayRef<const DeviceProfile *> allProfiles();
/// Null if there is none of that name.
const DeviceProfile *findProfile(StringRef name);

/// The shapes for which a target's kernels get a variant, starting with the profile's own. Without 8-bit products
/// their `int8K` is zero.
SmallVector<MatrixShape> matrixShapesFor(const DeviceProfile &profile, Target target, bool hasInt8Products);

} // namespace hlx
