// C = A x B with 16-bit operands and f32 sums, on VK_KHR_cooperative_matrix. Each subgroup keeps a block of matrices.
// Operand tiles pass through shared memory in their own orientation, and the next ones are fetched into registers while
// these are multiplied. A matrix has no element coordinates, so sums reach the epilogue through shared memory.
#include "matmul_tile.glsl"

layout(constant_id = 5) const uint SUBGROUPS_ACROSS = 2;
layout(constant_id = 6) const uint SHARED_OCTETS = 1024;
const uint BLOCK_M = TILE_M * SUBGROUPS_ACROSS * SUBGROUP / THREADS, BLOCK_N = TILE_N / SUBGROUPS_ACROSS;
const uint MATRICES_M = BLOCK_M / MMA_M, MATRICES_N = BLOCK_N / MMA_N;

// A row of a tile has one octet more than it needs, against bank conflicts.
const uint ACROSS_A = (A_DEPTH_MAJOR ? TILE_M : TILE_K) / 8u, ACROSS_B = (B_DEPTH_MAJOR ? TILE_N : TILE_K) / 8u;
const uint PITCH_A = ACROSS_A + 1u, PITCH_B = ACROSS_B + 1u, START_B = (A_DEPTH_MAJOR ? TILE_K : TILE_M) * PITCH_A;
const uint OCTETS_A = TILE_M * TILE_K / 8u / THREADS, OCTETS_B = TILE_N * TILE_K / 8u / THREADS;
shared uvec4 staged[SHARED_OCTETS];
uvec4 nextA[OCTETS_A], nextB[OCTETS_B];

#define FETCH(octets, count, load, batch, first, across, isDepthMajor) \
  EACH(i, count) { \
    uint major = i * (THREADS / across) + THREAD_INDEX / across, minor = THREAD_INDEX % across; \
    octets[i] = isDepthMajor ? load(batch, depth + major, first / 8u + minor) : load(batch, first + major, depth / 8u + minor); \
  }

#define STAGE(octets, count, start, across) \
  EACH(i, count) staged[start + (i * (THREADS / across) + THREAD_INDEX / across) * (across + 1u) + THREAD_INDEX % across] = octets[i];

void fetch(Tile tile, uint depth) {
  FETCH(nextA, OCTETS_A, loadA, tile.batchA, tile.row, ACROSS_A, A_DEPTH_MAJOR)
  FETCH(nextB, OCTETS_B, loadB, tile.batchB, tile.column, ACROSS_B, B_DEPTH_MAJOR)
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  runRowPrologue(tile);
  uint top = gl_SubgroupID / SUBGROUPS_ACROSS * BLOCK_M, left = gl_SubgroupID % SUBGROUPS_ACROSS * BLOCK_N;
  SumMatrix sums[MATRICES_M * MATRICES_N];
  EACH(i, MATRICES_M * MATRICES_N) sums[i] = SumMatrix(0.0);

  [[dont_unroll]] for (uint depth = tile.depthBegin;; depth += TILE_K) {
    if (depth < tile.depthEnd) fetch(tile, depth);
    if (depth > tile.depthBegin) EACH(slice, TILE_K / MMA_K) {
      uint k = slice * MMA_K;
      LeftMatrix a[MATRICES_M];
      EACH(i, MATRICES_M) {
        uint row = top + i * MMA_M;
        if (A_DEPTH_MAJOR) coopMatLoad(a[i], staged, k * PITCH_A + row / 8u, PITCH_A, COLUMN_MAJOR);
        else coopMatLoad(a[i], staged, row * PITCH_A + k / 8u, PITCH_A, ROW_MAJOR);
      }
      EACH(j, MATRICES_N) {
        uint column = left + j * MMA_N;
        RightMatrix b;
        if (B_DEPTH_MAJOR) coopMatLoad(b, staged, START_B + k * PITCH_B + column / 8u, PITCH_B, ROW_MAJOR);
        else coopMatLoad(b, staged, START_B + column * PITCH_B + k / 8u, PITCH_B, COLUMN_MAJOR);
        EACH(i, MATRICES_M) sums[i * MATRICES_N + j] = coopMatMulAdd(a[i], b, sums[i * MATRICES_N + j]);
      }
    }
    barrier();
    if (depth >= tile.depthEnd) break;
    STAGE(nextA, OCTETS_A, 0u, ACROSS_A)
    STAGE(nextB, OCTETS_B, START_B, ACROSS_B)
    barrier();
  }

  const uint QUADS = BLOCK_N / 4u, PITCH = QUADS + 1u;
  uint strip = gl_SubgroupID * MMA_M * PITCH;
  EACH(i, MATRICES_M) {
    EACH(j, MATRICES_N) coopMatStore(sums[i * MATRICES_N + j], staged, strip + j * MMA_N / 4u, PITCH, ROW_MAJOR);
    subgroupBarrier();
    EACH(turn, MMA_M * QUADS / SUBGROUP) {
      uint index = turn * SUBGROUP + gl_SubgroupInvocationID, row = index / QUADS, quad = index % QUADS;
      storeResult(tile.batch, tile.row + top + i * MMA_M + row, (tile.column + left) / 4u + quad,
                  uintBitsToFloat(staged[strip + row * PITCH + quad]));
    }
    subgroupBarrier();
  }
}
