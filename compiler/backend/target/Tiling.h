// The cost model of matrix products. Fusion asks it what a kernel would look like, and configuration follows it.
#pragma once

#include "compiler/backend/target/DeviceProfile.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {

enum class MatmulOperands {
  /// Both are strided 16-bit tensors.
  Plain,
  /// A hook computes them, element by element.
  Computed,
  /// The left one also needs reductions along its rows.
  Reduced,
  /// Both are 8-bit integers. They take the tiles of floats, with as many bytes in each step.
  Int8,
};

struct TileChoice {
  MatmulTile tile;
  /// The estimated time.
  double microseconds = 0;
  /// As in the profile's candidate, or zero if the tile was forced.
  int64_t together = 0;
  /// The key of the override that forced the tile, if one did.
  std::string forcedBy;
};

/// Only a plain `hlx.matmul` can run as matrix-vector products, and any other `needsTiles`.
TileChoice chooseTile(const BackendOptions &options, MatmulSize size, MatmulOperands operands, bool needsTiles = false);

/// The other large products of a product's level, which run beside it.
enum class Neighbours {
  None,
  /// They all read fragments.
  OnFragments,
  Others,
};

/// For a product whose right operand is in fragments, or for the transposed one.
TileChoice chooseTileForFragments(const BackendOptions &options, MatmulSize size, bool isInt8, Neighbours neighbours);

/// Whether a product is large enough for the tiles that gain by fragments.
bool suitsFragments(const BackendOptions &options, MatmulSize size);

/// The tile with three quarters of its rows, if a product that has the GPU to itself then takes no more rounds.
MatmulTile fillLastRound(const DeviceProfile &profile, const TileChoice &choice, MatmulSize size);

/// How many 8-bit integers take the place of one of the engine's floats.
inline int64_t integersPerFloat(Engine engine) { return engine == Engine::Registers ? 4 : 2; }

/// Whether a row prologue leaves the tile's rows in shared memory, so that the product need not compute them again.
bool keepsRows(const MatmulTile &tile, MatmulSize size);

/// The elements that a thread of a row prologue visits, over all the tiles of one compute unit.
int64_t prologueLength(const DeviceProfile &profile, const MatmulTile &tile, MatmulSize size);

/// Into how many parts to cut K, so that a product with a small result fills the GPU.
int64_t chooseDepthSplit(const BackendOptions &options, ProductOpInterface op);

} // namespace hlx
