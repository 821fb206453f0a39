// C = A x B in f32 on any device. 16 x 16 threads each keep blocks of 4 x 4 sums, 64 apart, in registers. Operand tiles
// pass through shared memory as [K][outer], and the next ones are fetched while these are multiplied.
#include "matmul_tile.glsl"

const uint BLOCKS_M = TILE_M / 64u, BLOCKS_N = TILE_N / 64u, PITCH_A = TILE_M / 4u + 1u, PITCH_B = TILE_N / 4u + 1u;
const uint VECTORS_A = TILE_M * TILE_K / 4u / THREADS, VECTORS_B = TILE_N * TILE_K / 4u / THREADS;
shared vec4 tileA[TILE_K * PITCH_A], tileB[TILE_K * PITCH_B];

#define FETCH(vectors, count, load, batch, first, tileOuter, isDepthMajor) \
  EACH(i, count) { \
    uint index = i * THREADS + gl_LocalInvocationIndex, across = (isDepthMajor ? tileOuter : TILE_K) / 4u; \
    vectors[i] = isDepthMajor ? load(batch, depth + index / across, first / 4u + index % across) \
                            : load(batch, first + index / across, depth / 4u + index % across); \
  }

#define STAGE(vectors, count, staged, pitch, tileOuter, isDepthMajor) \
  EACH(i, count) { \
    uint index = i * THREADS + gl_LocalInvocationIndex, across = (isDepthMajor ? tileOuter : TILE_K) / 4u; \
    uint major = index / across, minor = index % across; \
    if (isDepthMajor) staged[major * pitch + minor] = vectors[i]; \
    else EACH_EVEN_ON_CPU(lane, 4u) staged[(4u * minor + lane) * pitch + major / 4u][major % 4u] = vectors[i][lane]; \
  }

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  runRowPrologue(tile);
  uint down = gl_LocalInvocationIndex / 16u, across = gl_LocalInvocationIndex % 16u;
  vec4 sums[BLOCKS_M * 4u * BLOCKS_N], nextA[VECTORS_A], nextB[VECTORS_B];
  EACH_EVEN_ON_CPU(i, BLOCKS_M * 4u * BLOCKS_N) sums[i] = vec4(0);

  [[dont_unroll]] for (uint depth = tile.depthBegin;; depth += TILE_K) {
    if (depth < tile.depthEnd) {
      FETCH(nextA, VECTORS_A, loadA, tile.batchA, tile.row, TILE_M, A_DEPTH_MAJOR)
      FETCH(nextB, VECTORS_B, loadB, tile.batchB, tile.column, TILE_N, B_DEPTH_MAJOR)
    }
    if (depth > tile.depthBegin) EACH(k, TILE_K) EACH_EVEN_ON_CPU(i, BLOCKS_M) {
      vec4 a = tileA[k * PITCH_A + 16u * i + down];
      EACH_EVEN_ON_CPU(j, BLOCKS_N) {
        vec4 b = tileB[k * PITCH_B + 16u * j + across];
        EACH_EVEN_ON_CPU(lane, 4u) sums[(4u * i + lane) * BLOCKS_N + j] += a[lane] * b;
      }
    }
    if (depth >= tile.depthEnd) break;
    barrier();
    STAGE(nextA, VECTORS_A, tileA, PITCH_A, TILE_M, A_DEPTH_MAJOR)
    STAGE(nextB, VECTORS_B, tileB, PITCH_B, TILE_N, B_DEPTH_MAJOR)
    barrier();
  }

  // A rolled loop puts the array that it indexes in memory, which the loop above must not pay for.
  vec4 finished[BLOCKS_M * 4u * BLOCKS_N];
  EACH_EVEN_ON_CPU(i, BLOCKS_M * 4u * BLOCKS_N) finished[i] = sums[i];
  EACH(i, BLOCKS_M * 4u) EACH(j, BLOCKS_N)
    storeResult(tile.batch, tile.row + i / 4u * 64u + 4u * down + i % 4u, tile.column / 4u + 16u * j + across,
                finished[i * BLOCKS_N + j]);
}
