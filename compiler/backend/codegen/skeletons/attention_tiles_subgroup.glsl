// attention_tiles.glsl on VK_KHR_cooperative_matrix. A subgroup owns MMA_M rows. Its matrices have no element
// coordinates, so they pass to and from its threads through its own rows of two strips in shared memory.
const uint ROW_LANES = SUBGROUP / MMA_M;
#define Piece uvec4
#include "attention_tiles.glsl"

const uint PACKS = HEAD / 8u, OTHER_PITCH = PACKS + 1u, SUM_PITCH = OTHER / 4u + 1u, OPERAND_PITCH = OTHER / 8u + 1u;
const uint OWN_MATRICES = HEAD / MMA_K, SUM_MATRICES = HEAD / MMA_N;
shared uvec4 others[2u * OTHER * OTHER_PITCH], operandStrip[OWN * OPERAND_PITCH];
shared vec4 sumStrip[OWN * SUM_PITCH];
LeftMatrix own[2][OWN_MATRICES];
SumMatrix sums[2][SUM_MATRICES];

uint columnOf(uint i) { return rowLane() * COLUMNS + i; }
uint subgroupRow() { return gl_SubgroupID * MMA_M; }

void fetchOwn(uint which) {
  for (uint k = 0u; k < OWN_MATRICES; ++k) {
    subgroupBarrier();
    for (uint pack = rowLane(); pack < MMA_K / 8u; pack += ROW_LANES) {
      uint vector = k * MMA_K / 4u + 2u * pack;
      operandStrip[ownRow() * OPERAND_PITCH + pack] =
          uvec4(packOperands(loadOwn(which, ownRow(), vector)), packOperands(loadOwn(which, ownRow(), vector + 1u)));
    }
    subgroupBarrier();
    AS_CONSTANT(at, k, OWN_MATRICES)
      coopMatLoad(own[which][at], operandStrip, subgroupRow() * OPERAND_PITCH, OPERAND_PITCH, ROW_MAJOR);
  }
}

void clearSums(uint which) { EACH(j, SUM_MATRICES) sums[which][j] = SumMatrix(0.0); }

// Small heads leave the registers to fetch the next tile while this one is multiplied.
const bool FETCHES_AHEAD = HEAD <= 64u;
const uint THREAD_PACKS = CEIL_DIV(OTHER * PACKS, THREADS);
uvec4 nextOthers[2][THREAD_PACKS];

void fetchOthers(uint first) {
  EACH(turn, THREAD_PACKS) {
    uint i = min(turn * THREADS + THREAD_INDEX, OTHER * PACKS - 1u);
    EACH(which, 2u) nextOthers[which][turn] = loadOther(which, first + i / PACKS, i % PACKS);
  }
}

void startOthers(uint first, uint end) { if (FETCHES_AHEAD && first < end) fetchOthers(first); }

void stageOthers(uint first, uint end) {
  if (!FETCHES_AHEAD) fetchOthers(first);
  barrier();
  EACH(turn, THREAD_PACKS) {
    uint i = turn * THREADS + THREAD_INDEX;
    if (i < OTHER * PACKS)
      EACH(which, 2u) others[(which * OTHER + i / PACKS) * OTHER_PITCH + i % PACKS] = nextOthers[which][turn];
  }
  barrier();
  startOthers(first + OTHER, end);
}

void multiply(uint which) {
  subgroupBarrier();
  EACH(j, OTHER / MMA_N) {
    uint column = j * MMA_N;
    SumMatrix products = SumMatrix(0.0);
    EACH(k, OWN_MATRICES) {
      RightMatrix other;
      coopMatLoad(other, others, (which * OTHER + column) * OTHER_PITCH + k * MMA_K / 8u, OTHER_PITCH, COLUMN_MAJOR);
      products = coopMatMulAdd(own[which][k], other, products);
    }
    coopMatStore(products, sumStrip, subgroupRow() * SUM_PITCH + column / 4u, SUM_PITCH, ROW_MAJOR);
  }
  subgroupBarrier();
  EACH(vector, COLUMNS / 4u) {
    vec4 products = sumStrip[ownRow() * SUM_PITCH + columnOf(4u * vector) / 4u];
    EACH(lane, 4u) weights[which][4u * vector + lane] = products[lane];
  }
}

uvec2 packedWeights(uint which, uint i) {
  return packOperands(vec4(weights[which][i], weights[which][i + 1u], weights[which][i + 2u], weights[which][i + 3u]));
}

void accumulate(uint which, uint whichWeights, uint whichOther) {
  subgroupBarrier();
  EACH(pack, COLUMNS / 8u) operandStrip[ownRow() * OPERAND_PITCH + columnOf(8u * pack) / 8u] =
      uvec4(packedWeights(whichWeights, 8u * pack), packedWeights(whichWeights, 8u * pack + 4u));
  subgroupBarrier();
  EACH(slice, OTHER / MMA_K) {
    uint k = slice * MMA_K;
    LeftMatrix factors;
    coopMatLoad(factors, operandStrip, subgroupRow() * OPERAND_PITCH + k / 8u, OPERAND_PITCH, ROW_MAJOR);
    EACH(j, SUM_MATRICES) {
      RightMatrix other;
      coopMatLoad(other, others, (whichOther * OTHER + k) * OTHER_PITCH + j * MMA_N / 8u, OTHER_PITCH, ROW_MAJOR);
      sums[which][j] = coopMatMulAdd(factors, other, sums[which][j]);
    }
  }
}

void rescale(uint which, float factor) {
  subgroupBarrier();
  for (uint vector = rowLane(); vector < MMA_N / 4u; vector += ROW_LANES)
    sumStrip[ownRow() * SUM_PITCH + vector] = vec4(factor);
  subgroupBarrier();
  SumMatrix factors;
  coopMatLoad(factors, sumStrip, subgroupRow() * SUM_PITCH, SUM_PITCH, ROW_MAJOR);
  EACH(j, SUM_MATRICES) sums[which][j] = sums[which][j] * factors;
}

void storeSums(uint which, float factor) {
  for (uint j = 0u; j < SUM_MATRICES; ++j) {
    subgroupBarrier();
    AS_CONSTANT(at, j, SUM_MATRICES)
      coopMatStore(sums[which][at], sumStrip, subgroupRow() * SUM_PITCH, SUM_PITCH, ROW_MAJOR);
    subgroupBarrier();
    for (uint vector = rowLane(); vector < MMA_N / 4u; vector += ROW_LANES)
      storeOwn(which, ownRow(), j * MMA_N / 4u + vector, sumStrip[ownRow() * SUM_PITCH + vector] * factor);
  }
}
