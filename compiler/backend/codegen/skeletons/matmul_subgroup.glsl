// C = A x B on VK_KHR_cooperative_matrix, with 16-bit or 8-bit operands. Each subgroup keeps a block of matrices.
// Operand tiles pass through shared memory in their own orientation, and the next ones are fetched into registers while
// these are multiplied. A matrix has no element coordinates, so sums reach the epilogue through shared memory.
//
// K is walked from its end, so that only the first step can be partial. The others use the clamped hooks, which need no
// branch: what they give outside an operand reaches only sums that are not stored.
#include "matmul_tile.glsl"

const uint BLOCK_M = TILE_M * SUBGROUPS_ACROSS * SUBGROUP / THREADS, BLOCK_N = TILE_N / SUBGROUPS_ACROSS;
const uint MATRICES_M = BLOCK_M / MMA_M, MATRICES_N = BLOCK_N / MMA_N;
SumMatrix sums[MATRICES_M][MATRICES_N];

uint top() { return gl_SubgroupID / SUBGROUPS_ACROSS * BLOCK_M; }
uint left() { return gl_SubgroupID % SUBGROUPS_ACROSS * BLOCK_N; }

// These give the elements in a PACK and in a SLICE of K, and the `products` to which the loop adds.
#ifdef INT8
#include "matmul_subgroup_int8.glsl"
#else
#include "matmul_subgroup_floats.glsl"
#endif

// A row of a tile has one pack more than it needs, against bank conflicts.
const uint ACROSS_A = (A_DEPTH_MAJOR ? TILE_M : TILE_K) / PACK, ACROSS_B = (B_DEPTH_MAJOR ? TILE_N : TILE_K) / PACK;
const uint PITCH_A = ACROSS_A + 1u, PITCH_B = ACROSS_B + 1u, START_B = (A_DEPTH_MAJOR ? TILE_K : TILE_M) * PITCH_A;
const uint PACKS_A = TILE_M * TILE_K / PACK / THREADS, PACKS_B = TILE_N * TILE_K / PACK / THREADS;
const uint SLICES = TILE_K / SLICE;
shared uvec4 staged[SHARED_PACKS];

uvec4 nextA[PACKS_A], nextB[PACKS_B];
// The operands of two slices of K: one is read while the other is multiplied.
LeftOperand a[2][MATRICES_M];
RightOperand b[2][MATRICES_N];

// The row of a thread's i-th pack. Eight threads store at once, and two short rows share no bank if they are four
// apart.
uint rowOf(uint i, uint across) {
  uint row = THREAD_INDEX / across;
  return i * (THREADS / across) + (across == 4u ? (row & ~7u) + row % 2u * 4u + row / 2u % 4u : row);
}

#define FETCH(packs, count, load, batch, first, across, isDepthMajor) \
  EACH(i, count) { \
    packs[i] = isDepthMajor ? load(batch, depth + rowOf(i, across), first / PACK + THREAD_INDEX % across) \
                            : load(batch, first + rowOf(i, across), depth / PACK + THREAD_INDEX % across); \
    if (stepNumber % ROUNDS == 1u) packs[i] = packs[i].zwxy; \
  }
#define FETCH_A(load) FETCH(nextA, PACKS_A, load, tile.batchA, tile.row, ACROSS_A, A_DEPTH_MAJOR)
#define FETCH_B(load) FETCH(nextB, PACKS_B, load, tile.batchB, tile.column, ACROSS_B, B_DEPTH_MAJOR)

// The first tile of B is on its way while the prologue runs.
void fetchFirst(Tile tile, uint stepNumber) {
  uint depth = tile.depthBegin + stepNumber / ROUNDS * TILE_K;
  if (K % TILE_K == 0u) FETCH_B(loadClampedB)
  else FETCH_B(loadB)
  runRowPrologue(tile);
  if (K % TILE_K == 0u) FETCH_A(loadClampedA)
  else FETCH_A(loadA)
}

void fetch(Tile tile, uint stepNumber) {
#ifdef INT8
  // The partial step has a second round.
  if (ROUNDS > 1u) {
    fetchFirst(tile, stepNumber);
    return;
  }
#endif
  uint depth = tile.depthBegin + stepNumber * TILE_K;
  FETCH_A(loadClampedA)
  FETCH_B(loadClampedB)
}

void stage() {
  EACH(i, PACKS_A) staged[rowOf(i, ACROSS_A) * PITCH_A + THREAD_INDEX % ACROSS_A] = nextA[i];
  EACH(i, PACKS_B) staged[START_B + rowOf(i, ACROSS_B) * PITCH_B + THREAD_INDEX % ACROSS_B] = nextB[i];
}

// Loads the matrix at `outer` and `k` from a tile that begins at `start`.
#define READ(matrix, start, pitch, isDepthMajor, outer, k, pack, layoutIfDepthMajor, otherLayout) { \
  if (isDepthMajor) coopMatLoad(matrix, staged, start + (k) * (pitch) + (outer) / pack, pitch, layoutIfDepthMajor); \
  else coopMatLoad(matrix, staged, start + (outer) * (pitch) + (k) / pack, pitch, otherLayout); \
}
#define READ_LEFT(matrix, start, pitch, isDepthMajor, row, k, pack) \
  READ(matrix, start, pitch, isDepthMajor, row, k, pack, COLUMN_MAJOR, ROW_MAJOR)
#define READ_RIGHT(matrix, start, pitch, isDepthMajor, column, k, pack) \
  READ(matrix, start, pitch, isDepthMajor, column, k, pack, ROW_MAJOR, COLUMN_MAJOR)

void readLeft(out LeftOperand matrix, uint i, uint slice) {
  READ_LEFT(matrix, 0u, PITCH_A, A_DEPTH_MAJOR, top() + i * MMA_M, slice * SLICE, PACK)
}

void readRight(out RightOperand matrix, uint j, uint slice) {
  READ_RIGHT(matrix, START_B, PITCH_B, B_DEPTH_MAJOR, left() + j * MMA_N, slice * SLICE, PACK)
}

void readSlice(uint slice) {
  EACH(i, MATRICES_M) readLeft(a[slice % 2u][i], i, slice);
  EACH(j, MATRICES_N) readRight(b[slice % 2u][j], j, slice);
}

void multiplySlice(uint slice, uint fromColumn, uint toColumn) {
  EACH(j, MATRICES_N) if (j >= fromColumn && j < toColumn)
    EACH(i, MATRICES_M) products[i][j] = coopMatMulAdd(a[slice % 2u][i], b[slice % 2u][j], products[i][j]);
}

// Half of the last slice hides the stores to shared memory, and half the first reads of the next step. Past the end the
// last tile is fetched again, since a branch there is much slower.
void multiplyTiles(Tile tile, uint steps) {
  fetchFirst(tile, steps - 1u);
  stage();
  barrier();
  fetch(tile, steps - min(2u, steps));
  readSlice(0u);
  [[dont_unroll]] for (uint done = 0u; done < steps; ++done) {
    EACH(slice, SLICES - 1u) {
      readSlice(slice + 1u);
      multiplySlice(slice, 0u, MATRICES_N);
    }
    barrier();
    stage();
    fetch(tile, steps - min(done + 3u, steps));
    multiplySlice(SLICES - 1u, 0u, MATRICES_N / 2u);
    barrier();
    readSlice(0u);
    multiplySlice(SLICES - 1u, MATRICES_N / 2u, MATRICES_N);
  }
  barrier();
}

// With one stage, a subgroup holds the operands of one slice only. The loop over slices stays rolled, or drivers would
// move the reads up and spill.
void multiplyTilesInFewRegisters(Tile tile, uint steps) {
  fetchFirst(tile, steps - 1u);
  [[dont_unroll]] for (uint done = 0u; done < steps; ++done) {
    stage();
    barrier();
    fetch(tile, steps - min(done + 2u, steps));
    [[dont_unroll]] for (uint slice = 0u; slice < SLICES; ++slice) {
      EACH(i, MATRICES_M) readLeft(a[0][i], i, slice);
      EACH(j, MATRICES_N) {
        readRight(b[0][0], j, slice);
        EACH(i, MATRICES_M) products[i][j] = coopMatMulAdd(a[0][i], b[0][0], products[i][j]);
      }
    }
    barrier();
  }
}

#ifdef THIN_K
#include "matmul_thin.glsl"
#endif

void storeSums(Tile tile) {
  const uint VECTORS = BLOCK_N / 4u, PITCH = VECTORS + 2u;
  uint strip = gl_SubgroupID * MMA_M * PITCH, lane = gl_SubgroupInvocationID % SUBGROUP;
  for (uint i = 0u; i < MATRICES_M; ++i) {
    AS_CONSTANT(at, i, MATRICES_M) EACH(j, MATRICES_N)
      coopMatStore(sums[at][j], staged, strip + j * MMA_N / 4u, PITCH, ROW_MAJOR);
    subgroupBarrier();
    EACH(turn, MMA_M * VECTORS / SUBGROUP) {
      uint row = turn * SUBGROUP / VECTORS + lane / VECTORS, vector = turn * SUBGROUP % VECTORS + lane % VECTORS;
      storeResult(tile.batch, tile.row + top() + i * MMA_M + row, (tile.column + left()) / 4u + vector,
                  uintBitsToFloat(staged[strip + row * PITCH + vector]));
    }
    subgroupBarrier();
  }
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  startProducts(tile);
  if (tile.depthBegin < tile.depthEnd) {
    uint steps = ROUNDS * CEIL_DIV(tile.depthEnd - tile.depthBegin, TILE_K);
    if (STAGES == 1u) multiplyTilesInFewRegisters(tile, steps);
    else multiplyTiles(tile, steps);
  }
  finishProducts();
#ifdef THIN_K
  addThinProduct(tile);
#endif
  storeSums(tile);
}
