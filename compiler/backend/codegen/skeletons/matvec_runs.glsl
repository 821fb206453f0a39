// One row of C = A x B, where B lies along K in blocks. A thread takes runs of TILE_K neighbours, so that it decodes a
// block's scales once. THREADS_DOWN threads share STAGES columns, which they visit two at a time.
//
// A passes through shared memory in stretches of ROUNDS runs for each thread, each padded against bank conflicts.
#include "matmul_tile.glsl"

const uint COLUMNS = STAGES, AT_ONCE = COLUMNS > 1u ? 2u : 1u, THREADS_DOWN = THREADS * COLUMNS / TILE_N;
const uint RUN = TILE_K / 4u, RUNS = K / TILE_K, STRETCH = ROUNDS * THREADS_DOWN, VECTORS = STRETCH * RUN;
shared vec4 stagedA[STRETCH * (RUN + 1u)];
shared float partialSums[TILE_N][THREADS_DOWN / 4u];

uint down() { return THREAD_INDEX % THREADS_DOWN; }
uint lanes() { return min(THREADS_DOWN, gl_SubgroupSize); }

// A branch would make each load wait for the one before. So loads past the end repeat the last, and A is zero there.
void stageA(Tile tile, uint firstRun) {
  EACH(turn, CEIL_DIV(VECTORS, THREADS)) {
    uint index = turn * THREADS + THREAD_INDEX, vector = firstRun * RUN + index;
    vec4 a = loadA(tile.batchA, tile.row, min(vector, K / 4u - 1u));
    if (VECTORS % THREADS == 0u || index < VECTORS) stagedA[index + index / RUN] = vector < K / 4u ? a : vec4(0);
  }
}

// The loop is one flat one, since NVIDIA's compiler leaves a nest of this size rolled.
void addStretch(Tile tile, uint firstRun, uint column) {
  vec2 sums = vec2(0);
  EACH(n, ROUNDS * RUN * AT_ONCE) {
    uint j = n % AT_ONCE, vector = n / AT_ONCE % RUN, run = n / AT_ONCE / RUN * THREADS_DOWN + down();
    vec4 a = stagedA[run * (RUN + 1u) + vector];
    vec4 b = loadB(tile.batchB, min(tile.column + column + j, N - 1u), min(firstRun + run, RUNS - 1u), vector);
    sums[j] = fma(a.x, b.x, fma(a.y, b.y, fma(a.z, b.z, fma(a.w, b.w, sums[j]))));
  }
  EACH_EVEN_ON_CPU(j, AT_ONCE) REDUCE_IN_SUBGROUP(sums[j], reduce_sum, THREADS_DOWN)
  uint part = down() / lanes();
  if (down() % lanes() == 0u) EACH_EVEN_ON_CPU(j, AT_ONCE)
    partialSums[column + j][part] = firstRun > 0u ? partialSums[column + j][part] + sums[j] : sums[j];
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  runRowPrologue(tile);
  [[dont_unroll]] for (uint firstRun = 0u; firstRun < RUNS; firstRun += STRETCH) {
    stageA(tile, firstRun);
    barrier();
    [[dont_unroll]] for (uint j = 0u; j < COLUMNS; j += AT_ONCE)
      addStretch(tile, firstRun, THREAD_INDEX / THREADS_DOWN * COLUMNS + j);
    barrier();
  }

  if (THREAD_INDEX >= TILE_N / 4u) return;
  vec4 totals = vec4(0);
  for (uint part = 0u; part < THREADS_DOWN / lanes(); ++part)
    EACH_EVEN_ON_CPU(lane, 4u) totals[lane] += partialSums[4u * THREAD_INDEX + lane][part];
  storeResult(tile.batch, tile.row, tile.column / 4u + THREAD_INDEX, totals);
}
