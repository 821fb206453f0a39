// attention_tiles.glsl in f32 on any device. The threads of a row take its vectors in turn.
const uint ROW_LANES = THREADS / OWN, VECTORS = HEAD / 4u, OWN_VECTORS = VECTORS / ROW_LANES;
#define Piece vec4
#include "attention_tiles.glsl"

vec4 own[2][OWN_VECTORS], sums[2][OWN_VECTORS];
shared vec4 others[2][OTHER * VECTORS];

uint columnOf(uint i) { return i * ROW_LANES + rowLane(); }

void fetchOwn(uint which) {
  EACH(i, OWN_VECTORS) own[which][i] = loadOwn(which, ownRow(), i * ROW_LANES + rowLane());
}

void clearSums(uint which) { EACH(i, OWN_VECTORS) sums[which][i] = vec4(0); }

void startOthers(uint first, uint end) {}

void stageOthers(uint first, uint end) {
  barrier();
  for (uint i = THREAD_INDEX; i < OTHER * VECTORS; i += THREADS)
    EACH(which, 2u) others[which][i] = loadOther(which, first + i / VECTORS, i % VECTORS);
  barrier();
}

// Runs `statement` for the i-th column of each `holder` among the row's threads. If all are unrolled, drivers keep the
// whole tile in registers from multiply() to accumulate().
#define FOR_COLUMNS(statement) \
  EACH(i, COLUMNS) { \
    if (FEW_REGISTERS) [[dont_unroll]] for (uint holder = 0u; holder < ROW_LANES; ++holder) statement; \
    else EACH(holder, ROW_LANES) statement; \
  }

vec4 otherVector(uint which, uint column, uint j) { return others[which][column * VECTORS + j * ROW_LANES + rowLane()]; }

void multiplyColumn(uint which, uint i, uint holder) {
  float product = 0.0;
  EACH(j, OWN_VECTORS) product += dot(own[which][j], otherVector(which, i * ROW_LANES + holder, j));
  product = rowSum(product);
  if (holder == 0u || holder == rowLane()) weights[which][i] = product;
}

void multiply(uint which) { FOR_COLUMNS(multiplyColumn(which, i, holder)) }

void accumulateColumn(uint which, uint whichWeights, uint whichOther, uint i, uint holder) {
  float weight = subgroupShuffle(weights[whichWeights][i], gl_SubgroupInvocationID - rowLane() + holder);
  EACH(j, OWN_VECTORS) sums[which][j] += weight * otherVector(whichOther, i * ROW_LANES + holder, j);
}

void accumulate(uint which, uint whichWeights, uint whichOther) {
  FOR_COLUMNS(accumulateColumn(which, whichWeights, whichOther, i, holder))
}

void rescale(uint which, float factor) { EACH(i, OWN_VECTORS) sums[which][i] *= factor; }

void storeSums(uint which, float factor, uint rows) {
  EACH(i, OWN_VECTORS) storeOwn(which, ownRow(), i * ROW_LANES + rowLane(), sums[which][i] * factor);
}
