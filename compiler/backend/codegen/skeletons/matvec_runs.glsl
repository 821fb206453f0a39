// One row of C = A x B, where B lies along K in blocks. A thread takes a run of TILE_K neighbours from each of STAGES
// columns, so that it decodes a block's scales once. THREADS_DOWN threads share those columns. What they need of A
// passes through shared memory, with each run padded against bank conflicts.
#include "matmul_tile.glsl"

const uint COLUMNS = STAGES, RUN = TILE_K / 4u, RUNS = K / TILE_K, THREADS_DOWN = THREADS * COLUMNS / TILE_N;
const uint VECTORS = THREADS_DOWN * RUN;
shared vec4 stagedA[THREADS_DOWN * (RUN + 1u)];
shared float partialSums[TILE_N][THREADS_DOWN / 4u];

// A branch would make each load wait for the one before. So loads past the end repeat the last, and A is zero there.
void stageA(Tile tile, uint first) {
  EACH(turn, CEIL_DIV(VECTORS, THREADS)) {
    uint index = turn * THREADS + THREAD_INDEX, vector = first * RUN + index;
    vec4 a = loadA(tile.batchA, tile.row, min(vector, K / 4u - 1u));
    if (VECTORS % THREADS == 0u || index < VECTORS) stagedA[index + index / RUN] = vector < K / 4u ? a : vec4(0);
  }
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  uint down = THREAD_INDEX % THREADS_DOWN, firstColumn = THREAD_INDEX / THREADS_DOWN * COLUMNS;
  float sums[COLUMNS];
  EACH(j, COLUMNS) sums[j] = 0.0;
  runRowPrologue(tile);
  [[dont_unroll]] for (uint first = 0u; first < RUNS; first += THREADS_DOWN) {
    if (first > 0u) barrier();
    stageA(tile, first);
    barrier();
    EACH(i, RUN) {
      vec4 a = stagedA[down * (RUN + 1u) + i];
      EACH(j, COLUMNS) {
        vec4 b = loadB(tile.batchB, min(tile.column + firstColumn + j, N - 1u), min(first + down, RUNS - 1u), i);
        sums[j] = fma(a.x, b.x, fma(a.y, b.y, fma(a.z, b.z, fma(a.w, b.w, sums[j]))));
      }
    }
  }

  uint lanes = min(THREADS_DOWN, gl_SubgroupSize);
  EACH(j, COLUMNS) {
    [[unroll]] for (uint apart = 1u; apart < min(THREADS_DOWN, 128u); apart *= 2u)
      if (apart < lanes) sums[j] += subgroupShuffleXor(sums[j], apart);
    if (down % lanes == 0u) partialSums[firstColumn + j][down / lanes] = sums[j];
  }
  barrier();
  if (THREAD_INDEX >= TILE_N / 4u) return;
  vec4 totals = vec4(0);
  for (uint part = 0u; part < THREADS_DOWN / lanes; ++part)
    EACH_EVEN_ON_CPU(lane, 4u) totals[lane] += partialSums[4u * THREAD_INDEX + lane][part];
  storeResult(tile.batch, tile.row, tile.column / 4u + THREAD_INDEX, totals);
}
