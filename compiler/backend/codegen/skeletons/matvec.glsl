// One row of C = A x B, bound by reading B. THREADS_DOWN threads share four columns, and each takes blocks of 4 x 4 of
// B. Neighbouring threads lie along whichever axis of B is contiguous.
#include "matmul_tile.glsl"
const uint THREADS_ACROSS = TILE_N / 4u, THREADS_DOWN = THREADS / THREADS_ACROSS;
#include "reduce_down.glsl"

// A branch would make each load wait for the one before. So loads past the end repeat the last, and A is zero there.
vec4 loadRowOfA(Tile tile, uint vector) {
  vec4 a;
  if (!A_DEPTH_MAJOR) a = loadA(tile.batchA, tile.row, min(vector, (K - 1u) / 4u));
  else EACH(lane, 4u) a[lane] = loadA(tile.batchA, min(4u * vector + lane, K - 1u), tile.row / 4u)[tile.row % 4u];
  return mix(vec4(0), a, lessThan(4u * vector + uvec4(0, 1, 2, 3), uvec4(K)));
}

mat4 loadBlockOfB(Tile tile, uint columnVector, uint vector) {
  mat4 b;
  EACH(i, 4u) b[i] = B_DEPTH_MAJOR ? loadB(tile.batchB, min(4u * vector + i, K - 1u), min(columnVector, (N - 1u) / 4u))
                                   : loadB(tile.batchB, min(4u * columnVector + i, N - 1u), min(vector, (K - 1u) / 4u));
  return b;
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  uint thread = B_DEPTH_MAJOR ? gl_LocalInvocationIndex : THREAD_INDEX;
  uint across = B_DEPTH_MAJOR ? thread % THREADS_ACROSS : thread / THREADS_DOWN;
  uint down = B_DEPTH_MAJOR ? thread / THREADS_ACROSS : thread % THREADS_DOWN, columnVector = tile.column / 4u + across;

  // The first blocks of B are on their way while the prologue runs.
  const uint STEPS = CEIL_DIV(K, 4u * THREADS_DOWN);
  mat4 blocks[STAGES];
  EACH(i, STAGES) blocks[i] = loadBlockOfB(tile, columnVector, i * THREADS_DOWN + down);
  runRowPrologue(tile);
  vec4 sums = vec4(0);
  [[dont_unroll]] for (uint first = 0u; first < STEPS; first += STAGES) {
    if (first > 0u) EACH(i, STAGES) blocks[i] = loadBlockOfB(tile, columnVector, (first + i) * THREADS_DOWN + down);
    EACH(i, STAGES) {
      vec4 a = loadRowOfA(tile, (first + i) * THREADS_DOWN + down);
      sums += B_DEPTH_MAJOR ? blocks[i] * a : a * blocks[i];
    }
  }

  if (B_DEPTH_MAJOR) {
    REDUCE_DOWN(sums, reduce_sum)
  } else {
    uint lanes = min(THREADS_DOWN, gl_SubgroupSize), parts = THREADS_DOWN / lanes;
    REDUCE_IN_SUBGROUP(sums, reduce_sum, THREADS_DOWN)
    if (thread % lanes == 0u) threadStates[thread / lanes] = vectorBitsOf(sums);
    barrier();
    sums = vec4(0);
    if (thread < THREADS_ACROSS)
      for (uint part = 0u; part < parts; ++part) sums += vectorStateOf(threadStates[thread * parts + part], sums);
  }
  if (thread < THREADS_ACROSS) storeResult(tile.batch, tile.row, tile.column / 4u + thread, sums);
}
