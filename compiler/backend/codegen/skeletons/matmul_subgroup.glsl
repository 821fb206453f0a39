// C = A x B on VK_KHR_cooperative_matrix, with 16-bit or 8-bit operands. Each subgroup keeps a block of matrices.
// Operand tiles pass through shared memory in their own orientation, unless B is in FRAGMENTS, and the next ones are
// fetched into registers while these are multiplied. A matrix has no element coordinates, so sums reach the epilogue
// through shared memory.
//
// K is walked from its end, so that only the first step can be partial. The others use the clamped hooks, which need no
// branch: what they give outside an operand reaches only sums that are not stored.
#include "matmul_tile.glsl"

// Where a tile has fewer matrices than there are subgroups, several TEAMS share out each step of K. The epilogue adds
// their sums.
const uint SUBGROUPS = THREADS / SUBGROUP, TEAMS = CEIL_DIV(SUBGROUPS, TILE_M / MMA_M * (TILE_N / MMA_N));
const uint TEAM_SIZE = SUBGROUPS / TEAMS;
uint team() { return TEAMS > 1u ? gl_SubgroupID / TEAM_SIZE : 0u; }
uint placeInTeam() { return TEAMS > 1u ? gl_SubgroupID % TEAM_SIZE : gl_SubgroupID; }

const uint BLOCK_M = TILE_M * SUBGROUPS_ACROSS / TEAM_SIZE, BLOCK_N = TILE_N / SUBGROUPS_ACROSS;
const uint MATRICES_M = BLOCK_M / MMA_M, MATRICES_N = BLOCK_N / MMA_N;
SumMatrix sums[MATRICES_M][MATRICES_N];

uint top() { return placeInTeam() / SUBGROUPS_ACROSS * BLOCK_M; }
uint left() { return placeInTeam() % SUBGROUPS_ACROSS * BLOCK_N; }

#include "matmul_operands.glsl"

// These give the `products` to which the loop adds.
#ifdef INT8
#include "matmul_subgroup_int8.glsl"
#else
#include "matmul_subgroup_floats.glsl"
#endif

#include "matmul_subgroup_staging.glsl"

// Loads the matrix at `outer` and `k` from a tile that begins at `start`.
#define READ(matrix, start, pitch, isDepthMajor, outer, k, pack, layoutIfDepthMajor, otherLayout) { \
  if (isDepthMajor) coopMatLoad(matrix, staged, start + (k) * (pitch) + (outer) / pack, pitch, layoutIfDepthMajor); \
  else coopMatLoad(matrix, staged, start + (outer) * (pitch) + (k) / pack, pitch, otherLayout); \
}
#define READ_LEFT(matrix, start, pitch, isDepthMajor, row, k, pack) \
  READ(matrix, start, pitch, isDepthMajor, row, k, pack, COLUMN_MAJOR, ROW_MAJOR)
#define READ_RIGHT(matrix, start, pitch, isDepthMajor, column, k, pack) \
  READ(matrix, start, pitch, isDepthMajor, column, k, pack, ROW_MAJOR, COLUMN_MAJOR)

#ifdef FRAGMENTS
#include "matmul_subgroup_loop_fragments.glsl"
#else
#include "matmul_subgroup_loop.glsl"
#endif

#ifdef THIN_K
#include "matmul_thin.glsl"
#else
#define fetchThin(tile, depth)
#define addThinProduct(tile)
#endif

#include "matmul_subgroup_epilogue.glsl"

// Before the loop, the second product's loads hide beside the first tile's. But integer sums must be scaled first, and
// NVIDIA then compiles the loop that stages both operands 5% slower.
void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  uint steps = tile.depthBegin < tile.depthEnd ? ROUNDS * CEIL_DIV(tile.depthEnd - tile.depthBegin, TILE_K) : 0u;
  startProducts();
  if (steps > 0u) fetchFirst(tile, steps - 1u);
#if defined(FRAGMENTS) && !defined(INT8)
  fetchThin(tile, 0u);
  addThinProduct(tile);
  if (steps > 0u) multiplyTiles(tile, steps);
#else
  if (steps > 0u) multiplyTiles(tile, steps);
  fetchThin(tile, 0u);
  finishProducts(tile);
  addThinProduct(tile);
#endif
#if defined(TRANSPOSED) && defined(GROUPS_OF_ROWS)
  // Such a tile may reach past the group.
  if (tile.column + left() >= uint(loadGroupBound(1u))) startProducts();
#endif
  storeSums(tile);
#ifdef AFTER_TILE
  AFTER_TILE;
#endif
}
