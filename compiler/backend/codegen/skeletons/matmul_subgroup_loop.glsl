// The loop of matmul_subgroup.glsl in which both operands pass through shared memory.

// The operands of two slices of K: one is read while the other is multiplied.
LeftOperand a[2][MATRICES_M];
RightOperand b[2][MATRICES_N];

void readLeft(out LeftOperand matrix, uint i, uint slice) {
  READ_LEFT(matrix, 0u, PITCH_A, A_DEPTH_MAJOR, top() + i * MMA_M, depthOf(slice), PACK)
}

void readRight(out RightOperand matrix, uint j, uint slice) {
  READ_RIGHT(matrix, START_B, PITCH_B, B_DEPTH_MAJOR, left() + j * MMA_N, depthOf(slice), PACK)
}

void readSlice(uint slice) {
  EACH(i, MATRICES_M) readLeft(a[slice % 2u][i], i, slice);
  EACH(j, MATRICES_N) readRight(b[slice % 2u][j], j, slice);
}

// With a condition or a second loop in here, NVIDIA's compiler gives up unrolling, and the sums leave the registers.
#define MULTIPLY_COLUMNS(slice, first, count) \
  EACH(n, (count) * MATRICES_M) { \
    uint i = n % MATRICES_M, j = first + n / MATRICES_M; \
    products[i][j] = coopMatMulAdd(a[(slice) % 2u][i], b[(slice) % 2u][j], products[i][j]); \
  }
#define MULTIPLY_SLICE(slice) MULTIPLY_COLUMNS(slice, 0u, MATRICES_N)

// Leaves the last slice in registers, so that its products can hide the next stores to shared memory.
void multiplyToLastSlice() {
  EACH(slice, SLICES - 1u) {
    readSlice(slice + 1u);
    MULTIPLY_SLICE(slice)
  }
  barrier();
}

// Half of that slice hides the stores, and half the first reads.
void advanceTo(uint nthHalf) {
  stage(nthHalf);
  MULTIPLY_COLUMNS(SLICES - 1u, 0u, MATRICES_N / 2u)
  barrier();
  readSlice(0u);
  MULTIPLY_COLUMNS(SLICES - 1u, MATRICES_N / 2u, MATRICES_N - MATRICES_N / 2u)
  multiplyToLastSlice();
}

void beginStaged() {
  barrier();
  readSlice(0u);
  multiplyToLastSlice();
}

// NVIDIA's compiler takes apart each operand that lives from one turn to the next, so a turn starts where none is in use.
// A fetch gains 4% by starting a slice earlier, but in halves the registers then run out if both operands lie along K.
void multiplyTilesInTwoStages(Tile tile, uint steps) {
  const bool FETCHES_EARLY = HALVES == 1u || A_DEPTH_MAJOR || B_DEPTH_MAJOR;
  stage(0u);
  if (HALVES > 1u) {
    beginStaged();
    stage(1u);
    if (FETCHES_EARLY) fetch(tile, max(steps, 2u) - 2u);
    MULTIPLY_SLICE(SLICES - 1u)
  } else {
    fetch(tile, max(steps, 2u) - 2u);
  }
  [[dont_unroll]] for (uint stepNumber = steps - 1u; stepNumber > 0u; --stepNumber) {
    if (!FETCHES_EARLY) fetch(tile, stepNumber - 1u);
    beginStaged();
    if (HALVES > 1u) advanceTo(0u);
    stage(HALVES - 1u);
    if (FETCHES_EARLY) fetch(tile, max(stepNumber, 2u) - 2u);
    MULTIPLY_SLICE(SLICES - 1u)
  }
  beginStaged();
  MULTIPLY_SLICE(SLICES - 1u)
}

// With one stage, a subgroup holds the operands of one slice only. The loop over slices stays rolled, or drivers would
// move the reads up and spill. Past the end the last tile is fetched again, since a branch there is much slower.
void multiplyTilesInFewRegisters(Tile tile, uint steps) {
  [[dont_unroll]] for (uint done = 0u; done < HALVES * steps; ++done) {
    stage(done % HALVES);
    barrier();
    if (done % HALVES == HALVES - 1u) fetch(tile, steps - min(done / HALVES + 2u, steps));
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

void multiplyTiles(Tile tile, uint steps) {
  if (STAGES == 1u) multiplyTilesInFewRegisters(tile, steps);
  if (STAGES > 1u) multiplyTilesInTwoStages(tile, steps);
}
