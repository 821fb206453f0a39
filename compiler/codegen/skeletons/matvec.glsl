// One row of C = A x B, bound by reading B. THREADS_DOWN threads share four columns, and each takes blocks of 4 x 4 of
// B. Neighbouring threads lie along whichever axis of B is contiguous.
#include "matmul_tile.glsl"
const uint THREADS_ACROSS = TILE_N / 4u, THREADS_DOWN = THREADS / THREADS_ACROSS;
#include "reduce_down.glsl"

vec4 loadRowOfA(Tile tile, uint quad) {
  if (!A_DEPTH_MAJOR) return loadA(tile.batchA, tile.row, quad);
  vec4 a;
  EACH(lane, 4u) a[lane] = loadA(tile.batchA, 4u * quad + lane, tile.row / 4u)[tile.row % 4u];
  return a;
}

mat4 loadBlockOfB(Tile tile, uint columnQuad, uint quad) {
  mat4 b;
  EACH(i, 4u) b[i] = B_DEPTH_MAJOR ? loadB(tile.batchB, 4u * quad + i, columnQuad) : loadB(tile.batchB, 4u * columnQuad + i, quad);
  return b;
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  uint thread = gl_LocalInvocationIndex;
  uint across = B_DEPTH_MAJOR ? thread % THREADS_ACROSS : thread / THREADS_DOWN;
  uint down = B_DEPTH_MAJOR ? thread / THREADS_ACROSS : thread % THREADS_DOWN, columnQuad = tile.column / 4u + across;

  // The first blocks of B are on their way while the prologue runs.
  const uint STEPS = CEIL_DIV(K, 4u * THREADS_DOWN), AHEAD = min(STEPS, 4u);
  mat4 blocks[AHEAD];
  EACH(i, AHEAD) blocks[i] = loadBlockOfB(tile, columnQuad, i * THREADS_DOWN + down);
  runRowPrologue(tile);
  vec4 sums = vec4(0);
  for (uint first = 0u; first < STEPS; first += AHEAD) {
    if (first > 0u) EACH(i, AHEAD) blocks[i] = loadBlockOfB(tile, columnQuad, (first + i) * THREADS_DOWN + down);
    EACH(i, AHEAD) {
      vec4 a = loadRowOfA(tile, (first + i) * THREADS_DOWN + down);
      sums += B_DEPTH_MAJOR ? blocks[i] * a : a * blocks[i];
    }
  }

  if (!B_DEPTH_MAJOR) {
    threadStates[down * THREADS_ACROSS + across] = quadBitsOf(sums);
    barrier();
    sums = quadStateOf(threadStates[thread], sums);
  }
  REDUCE_DOWN(sums, reduce_sum)
  if (thread < THREADS_ACROSS) storeResult(tile.batch, tile.row, tile.column / 4u + thread, sums);
}
