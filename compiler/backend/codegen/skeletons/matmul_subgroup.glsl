// C = A x B with 16-bit operands and f32 sums, on VK_KHR_cooperative_matrix. Each subgroup keeps a block of matrices.
// Operand tiles pass through shared memory in their own orientation, and the next ones are fetched into registers while
// these are multiplied. A matrix has no element coordinates, so sums reach the epilogue through shared memory.
//
// K is walked from its end, so that only the first step can be partial. The others use the clamped hooks, which need no
// branch: what they give outside an operand reaches only sums that are not stored.
#include "matmul_tile.glsl"

const uint BLOCK_M = TILE_M * SUBGROUPS_ACROSS * SUBGROUP / THREADS, BLOCK_N = TILE_N / SUBGROUPS_ACROSS;
const uint MATRICES_M = BLOCK_M / MMA_M, MATRICES_N = BLOCK_N / MMA_N, SLICES = TILE_K / MMA_K;

// A row of a tile has one pack more than it needs, against bank conflicts.
const uint ACROSS_A = (A_DEPTH_MAJOR ? TILE_M : TILE_K) / 8u, ACROSS_B = (B_DEPTH_MAJOR ? TILE_N : TILE_K) / 8u;
const uint PITCH_A = ACROSS_A + 1u, PITCH_B = ACROSS_B + 1u, START_B = (A_DEPTH_MAJOR ? TILE_K : TILE_M) * PITCH_A;
const uint PACKS_A = TILE_M * TILE_K / 8u / THREADS, PACKS_B = TILE_N * TILE_K / 8u / THREADS;
shared uvec4 staged[SHARED_PACKS];

uvec4 nextA[PACKS_A], nextB[PACKS_B];
// The operands of two slices of K: one is read while the other is multiplied.
LeftMatrix a[2][MATRICES_M];
RightMatrix b[2][MATRICES_N];
SumMatrix sums[MATRICES_M][MATRICES_N];

uint top() { return gl_SubgroupID / SUBGROUPS_ACROSS * BLOCK_M; }
uint left() { return gl_SubgroupID % SUBGROUPS_ACROSS * BLOCK_N; }

// The row of a thread's i-th pack. Eight threads store at once, and two short rows share no bank if they are four
// apart.
uint rowOf(uint i, uint across) {
  uint row = THREAD_INDEX / across;
  return i * (THREADS / across) + (across == 4u ? (row & ~7u) + row % 2u * 4u + row / 2u % 4u : row);
}

#define FETCH(packs, count, load, batch, first, across, isDepthMajor) \
  EACH(i, count) packs[i] = isDepthMajor ? load(batch, depth + rowOf(i, across), first / 8u + THREAD_INDEX % across) \
                                          : load(batch, first + rowOf(i, across), depth / 8u + THREAD_INDEX % across);
#define FETCH_A(load) FETCH(nextA, PACKS_A, load, tile.batchA, tile.row, ACROSS_A, A_DEPTH_MAJOR)
#define FETCH_B(load) FETCH(nextB, PACKS_B, load, tile.batchB, tile.column, ACROSS_B, B_DEPTH_MAJOR)

void fetch(Tile tile, uint stepNumber) {
  uint depth = tile.depthBegin + stepNumber * TILE_K;
  FETCH_A(loadClampedA)
  FETCH_B(loadClampedB)
}

// The first tile of B is on its way while the prologue runs.
void fetchFirst(Tile tile, uint stepNumber) {
  uint depth = tile.depthBegin + stepNumber * TILE_K;
  if (K % TILE_K == 0u) FETCH_B(loadClampedB)
  else FETCH_B(loadB)
  runRowPrologue(tile);
  if (K % TILE_K == 0u) FETCH_A(loadClampedA)
  else FETCH_A(loadA)
}

void stage() {
  EACH(i, PACKS_A) staged[rowOf(i, ACROSS_A) * PITCH_A + THREAD_INDEX % ACROSS_A] = nextA[i];
  EACH(i, PACKS_B) staged[START_B + rowOf(i, ACROSS_B) * PITCH_B + THREAD_INDEX % ACROSS_B] = nextB[i];
}

void readLeft(out LeftMatrix matrix, uint i, uint slice) {
  uint k = slice * MMA_K, row = top() + i * MMA_M;
  if (A_DEPTH_MAJOR) coopMatLoad(matrix, staged, k * PITCH_A + row / 8u, PITCH_A, COLUMN_MAJOR);
  else coopMatLoad(matrix, staged, row * PITCH_A + k / 8u, PITCH_A, ROW_MAJOR);
}

void readRight(out RightMatrix matrix, uint j, uint slice) {
  uint k = slice * MMA_K, column = left() + j * MMA_N;
  if (B_DEPTH_MAJOR) coopMatLoad(matrix, staged, START_B + k * PITCH_B + column / 8u, PITCH_B, ROW_MAJOR);
  else coopMatLoad(matrix, staged, START_B + column * PITCH_B + k / 8u, PITCH_B, COLUMN_MAJOR);
}

void readSlice(uint slice) {
  EACH(i, MATRICES_M) readLeft(a[slice % 2u][i], i, slice);
  EACH(j, MATRICES_N) readRight(b[slice % 2u][j], j, slice);
}

void multiplySlice(uint slice, uint fromColumn, uint toColumn) {
  EACH(j, MATRICES_N) if (j >= fromColumn && j < toColumn)
    EACH(i, MATRICES_M) sums[i][j] = coopMatMulAdd(a[slice % 2u][i], b[slice % 2u][j], sums[i][j]);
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
        EACH(i, MATRICES_M) sums[i][j] = coopMatMulAdd(a[0][i], b[0][0], sums[i][j]);
      }
    }
    barrier();
  }
}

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
  EACH(i, MATRICES_M) EACH(j, MATRICES_N) sums[i][j] = SumMatrix(0.0);
  if (tile.depthBegin < tile.depthEnd) {
    uint steps = CEIL_DIV(tile.depthEnd - tile.depthBegin, TILE_K);
    if (STAGES == 1u) multiplyTilesInFewRegisters(tile, steps);
    else multiplyTiles(tile, steps);
  }
  storeSums(tile);
}
