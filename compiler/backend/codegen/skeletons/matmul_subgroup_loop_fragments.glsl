// The loop of matmul_subgroup.glsl in which B is in fragments, and goes from memory straight to the registers. Only A
// passes through shared memory, which holds STAGES of its tiles.
//
// All loads of a step start together, a step before their use. NVIDIA's warps count their loads and cannot wait for a
// single one, so loads that were spread out would hold back the use of earlier ones.
#include "fragments.glsl"

const uint FRAGMENTS_OF_STEP = SLICES * MATRICES_N, STAGE_PACKS = START_B;
// A device fetches either the packs or the matrices.
uvec4 nextPacks[FRAGMENTS_OF_STEP];
RightOperand nextMatrices[FRAGMENTS_OF_STEP], b[FRAGMENTS_OF_STEP];
LeftOperand a[MATRICES_M];

// For keepOrder(): only a load from memory that is not read-only stays behind a barrier.
uvec4 loadPack(uvec2 address, uint index) {
  return STAGES > 1u ? U32x4Out(address).at[index] : U32x4In(address).at[index];
}

// Past the end of K the last matrix is loaded again, and meets zeros of A.
void fetchFragments(Tile tile, uint stepNumber, bool mayBePartial) {
  uint firstDown = (tile.depthBegin + stepNumber / ROUNDS * TILE_K) / FRAGMENT_K + stepNumber % ROUNDS;
  EACH(n, FRAGMENTS_OF_STEP) {
    uint across = (tile.column + left()) / MMA_N + n % MATRICES_N, down = n / MATRICES_N * ROUNDS;
    if (N % TILE_N != 0u) across = min(across, FRAGMENTS_ACROSS - 1u);
    if (mayBePartial) down = min(down, FRAGMENTS_DOWN - 1u - firstDown);
    uvec2 first = addressOfFragment(tile.batchB, across, firstDown);
    if (HOLDS_ONE_PACK(b[0])) nextPacks[n] = loadPack(advance(first, gl_SubgroupInvocationID, 16u), down * SUBGROUP);
    else coopMatLoad(nextMatrices[n], U32x2In(first).at, down * FRAGMENT_WORDS / 2u, FRAGMENT_PITCH, COLUMN_MAJOR);
  }
}

void unpack(inout RightOperand matrix, uvec4 bits) {
#ifdef INT8
  EACH(i, PACK) matrix[i] = int8_t(bits[i / 4u] >> 8u * (i % 4u));
#else
  EACH(i, PACK) matrix[i] = operandsOfWord(bits[i / 2u])[i % 2u];
#endif
}

void takeFragments() {
  EACH(n, FRAGMENTS_OF_STEP) {
    if (HOLDS_ONE_PACK(b[0])) unpack(b[n], nextPacks[n]);
    else b[n] = nextMatrices[n];
  }
}

void readSlice(uint start, uint slice) {
  EACH(i, MATRICES_M) READ_LEFT(a[i], start, PITCH_A, A_DEPTH_MAJOR, top() + i * MMA_M, depthOf(slice), PACK)
}

#define MULTIPLY_SLICE(slice) \
  EACH(n, MATRICES_M * MATRICES_N) { \
    uint i = n / MATRICES_N, j = n % MATRICES_N; \
    products[i][j] = coopMatMulAdd(a[i], b[(slice) * MATRICES_N + j], products[i][j]); \
  }

void stageLeft(uint start) {
  const uint nthHalf = 0u;
  STAGE(nextA, PACKS_A, start, ACROSS_A, A_DEPTH_MAJOR)
}

// With two stages, a workgroup has its compute unit to itself, and nothing else covers a wait. So the first reads are
// kept ahead of the loads, behind which they would queue.
void keepOrder() {
  if (STAGES > 1u) subgroupBarrier();
}

void multiplyTiles(Tile tile, uint steps) {
  uint start = 0u;
  stageLeft(start);
  barrier();
  [[dont_unroll]] for (uint remaining = steps; remaining > 0u; --remaining) {
    takeFragments();
    readSlice(start, 0u);
    keepOrder();
    fetch(tile, max(remaining, 2u) - 2u);
    EACH(slice, SLICES - 1u) {
      MULTIPLY_SLICE(slice)
      readSlice(start, slice + 1u);
    }
    keepOrder();
    // The last slice hides the stores to shared memory, and with two stages also the barrier.
    if (STAGES == 1u) barrier();
    else start = STAGE_PACKS - start;
    stageLeft(start);
    if (STAGES > 1u) barrier();
    MULTIPLY_SLICE(SLICES - 1u)
    if (STAGES == 1u) barrier();
  }
}
