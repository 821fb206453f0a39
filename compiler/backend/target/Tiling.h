// The cost model of matrix products. Fusion asks it what a kernel would look like, and code generation follows it.
#pragma once

#include "compiler/backend/target/Target.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {

/// A plan does not know its device, so grids are sized for a large GPU. Too many workgroups cost a small one little.
inline constexpr int64_t kComputeUnits = 132;

/// Up to this many rows, a product is bound by reading its right operand, and runs as matrix-vector kernels in f32.
inline constexpr int64_t kMatvecRows = 4;

/// What a thread of a product's row prologue can keep in registers.
inline constexpr int64_t kMostHeldElements = 32;

struct MatmulSize {
  int64_t batch, m, n, k;

  /// Of an `hlx.matmul` or `hlx.grouped_matmul`. Groups along the depth count as a batch of their mean size.
  static MatmulSize of(Operation *op);
  bool isMatvec() const { return m <= kMatvecRows; }
};

enum class MatmulEngine {
  Matvec,
  /// f32 multiply-adds on register tiles.
  Registers,
  /// Subgroup matrices, loaded from shared memory.
  SubgroupMatrices,
  /// Workgroup matrices, loaded straight from strided tensors.
  WorkgroupMatrices,
};

struct MatmulTiling {
  MatmulEngine engine;
  int64_t m, n, k, threads;
  /// The estimated time.
  double microseconds = 0;

  int64_t tiles(MatmulSize size) const;
  /// Whether a row prologue leaves the tile's rows in shared memory, so that the product need not compute them again.
  bool keepsRows(MatmulSize size) const;
  /// The elements that a thread of a row prologue visits, over all the tiles of one compute unit.
  int64_t prologueLength(MatmulSize size) const;
};

enum class MatmulOperands {
  /// Both are strided 16-bit tensors.
  Plain,
  /// A hook computes them, element by element.
  Computed,
  /// The left one also needs reductions along its rows.
  Reduced,
};

MatmulTiling chooseTiling(const BackendOptions &options, MatmulSize size, MatmulOperands operands,
                          bool grouped = false);

/// Into how many equal parts to cut K, so that a product with a small result fills the GPU.
int64_t chooseDepthSplit(const BackendOptions &options, MatmulSize size);

inline int64_t ceilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
inline int64_t roundUp(int64_t value, int64_t multiple) { return ceilDiv(value, multiple) * multiple; }

} // namespace hlx
