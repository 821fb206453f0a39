// Adds C x D to the sums of matmul_subgroup.glsl. C is [M, THIN_K] and D is [N, THIN_K], both of 16-bit floats. A tile
// may have fewer packs than there are threads.
const uint ACROSS_C = (C_DEPTH_MAJOR ? TILE_M : THIN_STEP) / 8u, ACROSS_D = (D_DEPTH_MAJOR ? TILE_N : THIN_STEP) / 8u;
const uint ALL_PACKS_C = TILE_M * THIN_STEP / 8u, ALL_PACKS_D = TILE_N * THIN_STEP / 8u;
const uint PACKS_C = CEIL_DIV(ALL_PACKS_C, THREADS), PACKS_D = CEIL_DIV(ALL_PACKS_D, THREADS);
const uint START_D = ALL_PACKS_C / ACROSS_C * (ACROSS_C + 1u);

#define FETCH_THIN(packs, count, all, load, first, across, isDepthMajor) \
  EACH(i, count) { \
    uint index = min(i * THREADS + THREAD_INDEX, all - 1u); \
    packs[i] = isDepthMajor ? load(0u, depth + index / across, first / 8u + index % across) \
                            : load(0u, first + index / across, depth / 8u + index % across); \
  }

#define STAGE_THIN(packs, count, all, start, across) \
  EACH(i, count) { \
    uint index = i * THREADS + THREAD_INDEX; \
    if (index < all) staged[start + index / across * (across + 1u) + index % across] = packs[i]; \
  }

void multiplyThinSlice(uint k) {
  LeftMatrix c[MATRICES_M];
  EACH(i, MATRICES_M) READ_LEFT(c[i], 0u, ACROSS_C + 1u, C_DEPTH_MAJOR, top() + i * MMA_M, k, 8u)
  EACH(j, MATRICES_N) {
    RightMatrix d;
    READ_RIGHT(d, START_D, ACROSS_D + 1u, D_DEPTH_MAJOR, left() + j * MMA_N, k, 8u)
    EACH(i, MATRICES_M) sums[i][j] = coopMatMulAdd(c[i], d, sums[i][j]);
  }
}

uvec4 nextC[PACKS_C], nextD[PACKS_D];

void fetchThin(Tile tile, uint depth) {
  FETCH_THIN(nextC, PACKS_C, ALL_PACKS_C, loadC, tile.row, ACROSS_C, C_DEPTH_MAJOR)
  FETCH_THIN(nextD, PACKS_D, ALL_PACKS_D, loadD, tile.column, ACROSS_D, D_DEPTH_MAJOR)
}

// The first step must have been fetched.
void addThinProduct(Tile tile) {
  [[dont_unroll]] for (uint depth = 0u; depth < THIN_K; depth += THIN_STEP) {
    STAGE_THIN(nextC, PACKS_C, ALL_PACKS_C, 0u, ACROSS_C)
    STAGE_THIN(nextD, PACKS_D, ALL_PACKS_D, START_D, ACROSS_D)
    barrier();
    if (depth + THIN_STEP < THIN_K) fetchThin(tile, depth + THIN_STEP);
    // Around a rolled loop here, NVIDIA's compiler can run out of registers in the main one.
    EACH(turn, CEIL_DIV(THIN_STEP / MMA_K, TEAMS)) {
      uint k = (turn * TEAMS + team()) * MMA_K;
      if (k < THIN_STEP) multiplyThinSlice(k);
    }
    barrier();
  }
}
