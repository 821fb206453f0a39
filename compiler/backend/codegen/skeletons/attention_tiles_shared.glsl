// attention_tiles.glsl on VK_KHR_cooperative_matrix, for GPUs whose subgroups have too few registers to hold rows of
// their own. Only the sums stay in registers, spread over the whole workgroup: ACROSS subgroups share MMA_M rows, and
// take every ACROSS-th matrix along them. All else lies in shared memory, so barriers part the steps.
const uint ROW_LANES = THREADS / OWN < SUBGROUP ? THREADS / OWN : SUBGROUP;
#define Piece uvec4
#include "attention_tiles.glsl"

const uint ACROSS = THREADS / SUBGROUP * MMA_M / OWN, SUM_MATRICES = CEIL_DIV(HEAD / MMA_N, ACROSS);
const uint PACKS = HEAD / 8u, PITCH = PACKS + 1u, SUM_PITCH = OTHER + 4u, OPERAND_PITCH = OTHER + 8u;
shared uvec4 own[2u * OWN * PITCH], others[2u * OTHER * PITCH];
// Matrices have no element coordinates, so they pass to and from the threads through these.
shared float sumTile[OWN * SUM_PITCH];
shared Operand operandTile[OWN * OPERAND_PITCH];
SumMatrix sums[2][SUM_MATRICES];

uint columnOf(uint i) { return rowLane() * COLUMNS + i; }
uint subgroupRow() { return gl_SubgroupID / ACROSS * MMA_M; }
uint subgroupColumn(uint j) { return (j * ACROSS + gl_SubgroupID % ACROSS) * MMA_N; }

void fetchOwn(uint which) {
  for (uint i = THREAD_INDEX; i < OWN * PACKS; i += THREADS) {
    uint row = i / PACKS, pack = i % PACKS;
    own[(which * OWN + row) * PITCH + pack] =
        uvec4(packOperands(loadOwn(which, row, 2u * pack)), packOperands(loadOwn(which, row, 2u * pack + 1u)));
  }
}

void clearSums(uint which) { EACH(j, SUM_MATRICES) sums[which][j] = SumMatrix(0.0); }

void startOthers(uint first, uint end) {}

void stageOthers(uint first, uint end) {
  barrier();
  for (uint i = THREAD_INDEX; i < 2u * OTHER * PACKS; i += THREADS)
    others[i / PACKS * PITCH + i % PACKS] = loadOther(i / (OTHER * PACKS), first + i / PACKS % OTHER, i % PACKS);
}

void multiply(uint which) {
  barrier();
  EACH(j, CEIL_DIV(OTHER / MMA_N, ACROSS)) {
    uint column = subgroupColumn(j);
    if (column >= OTHER) continue;
    SumMatrix products = SumMatrix(0.0);
    [[dont_unroll]] for (uint pack = 0u; pack < PACKS; pack += MMA_K / 8u) {
      LeftMatrix left;
      RightMatrix right;
      coopMatLoad(left, own, (which * OWN + subgroupRow()) * PITCH + pack, PITCH, ROW_MAJOR);
      coopMatLoad(right, others, (which * OTHER + column) * PITCH + pack, PITCH, COLUMN_MAJOR);
      products = coopMatMulAdd(left, right, products);
    }
    coopMatStore(products, sumTile, subgroupRow() * SUM_PITCH + column, SUM_PITCH, ROW_MAJOR);
  }
  barrier();
  EACH(i, COLUMNS) weights[which][i] = sumTile[ownRow() * SUM_PITCH + columnOf(i)];
}

void accumulate(uint which, uint whichWeights, uint whichOther) {
  barrier();
  EACH(i, COLUMNS) operandTile[ownRow() * OPERAND_PITCH + columnOf(i)] = Operand(weights[whichWeights][i]);
  barrier();
  EACH(slice, OTHER / MMA_K) {
    uint k = slice * MMA_K;
    LeftMatrix factors;
    coopMatLoad(factors, operandTile, subgroupRow() * OPERAND_PITCH + k, OPERAND_PITCH, ROW_MAJOR);
    EACH(j, SUM_MATRICES) {
      // A subgroup whose matrix lies past the head computes the last one again, and does not store it.
      uint column = min(subgroupColumn(j), HEAD - MMA_N);
      RightMatrix other;
      coopMatLoad(other, others, (whichOther * OTHER + k) * PITCH + column / 8u, PITCH, ROW_MAJOR);
      sums[which][j] = coopMatMulAdd(factors, other, sums[which][j]);
    }
  }
}

void rescale(uint which, float factor) {
  barrier();
  EACH(i, COLUMNS) sumTile[ownRow() * SUM_PITCH + columnOf(i)] = factor;
  barrier();
  SumMatrix factors;
  coopMatLoad(factors, sumTile, subgroupRow() * SUM_PITCH, SUM_PITCH, ROW_MAJOR);
  EACH(j, SUM_MATRICES) sums[which][j] = sums[which][j] * factors;
}

vec4 vectorInTile(uint row, uint column) {
  uint at = row * SUM_PITCH + column;
  return vec4(sumTile[at], sumTile[at + 1u], sumTile[at + 2u], sumTile[at + 3u]);
}

// The first `rows` are inside the result. If its columns are summed, `factor` is the same for all of them.
void storeSums(uint which, float factor, uint rows) {
  [[dont_unroll]] for (uint first = 0u; first < HEAD; first += OTHER) {
    barrier();
    EACH(j, SUM_MATRICES) {
      uint column = subgroupColumn(j) - first;
      if (column < OTHER) coopMatStore(sums[which][j], sumTile, subgroupRow() * SUM_PITCH + column, SUM_PITCH, ROW_MAJOR);
    }
    barrier();
    for (uint column = 4u * rowLane(); column < OTHER; column += 4u * ROW_LANES)
      storeOwn(which, ownRow(), (first + column) / 4u, vectorInTile(ownRow(), column) * factor);
#ifdef PARTIAL_SUMS
    for (uint i = THREAD_INDEX; i < OWN / SUMMED_ROWS * OTHER / 4u; i += THREADS) {
      uint top = i / (OTHER / 4u) * SUMMED_ROWS, column = i % (OTHER / 4u) * 4u;
      vec4 sum = vec4(0);
      [[dont_unroll]] for (uint row = top; row < min(top + SUMMED_ROWS, rows); ++row) sum += vectorInTile(row, column);
      storeOwnSums(which, top, (first + column) / 4u, sum * factor);
    }
#endif
  }
}
