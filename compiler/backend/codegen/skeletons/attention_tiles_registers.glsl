// attention_tiles.glsl in f32 on any device. The four threads of a row each hold every fourth vector of it.
const uint ROW_LANES = 4u, VECTORS = HEAD / 4u, OWN_VECTORS = VECTORS / ROW_LANES;
#include "attention_tiles.glsl"

vec4 own[2][OWN_VECTORS], sums[2][OWN_VECTORS];
shared vec4 others[2][OTHER * VECTORS];

uint columnOf(uint i) { return i * ROW_LANES + rowLane(); }

void fetchOwn(uint which) {
  EACH(i, OWN_VECTORS) own[which][i] = loadOwn(which, ownRow(), i * ROW_LANES + rowLane());
}

void clearSums(uint which) { EACH(i, OWN_VECTORS) sums[which][i] = vec4(0); }

void stageOthers(uint first) {
  barrier();
  for (uint i = THREAD_INDEX; i < OTHER * VECTORS; i += THREADS)
    EACH(which, 2u) others[which][i] = loadOther(which, first + i / VECTORS, i % VECTORS);
  barrier();
}

void multiply(uint which) {
  EACH(column, OTHER) {
    float product = 0.0;
    EACH(i, OWN_VECTORS) product += dot(own[which][i], others[which][column * VECTORS + i * ROW_LANES + rowLane()]);
    product = rowSum(product);
    if (column % ROW_LANES == 0u || column % ROW_LANES == rowLane()) weights[which][column / ROW_LANES] = product;
  }
}

void accumulate(uint which, uint whichWeights, uint whichOther) {
  EACH(column, OTHER) {
    uint holder = gl_SubgroupInvocationID - rowLane() + column % ROW_LANES;
    float weight = subgroupShuffle(weights[whichWeights][column / ROW_LANES], holder);
    EACH(i, OWN_VECTORS) sums[which][i] += weight * others[whichOther][column * VECTORS + i * ROW_LANES + rowLane()];
  }
}

void rescale(uint which, float factor) { EACH(i, OWN_VECTORS) sums[which][i] *= factor; }

void storeSums(uint which, float factor) {
  EACH(i, OWN_VECTORS) storeOwn(which, ownRow(), i * ROW_LANES + rowLane(), sums[which][i] * factor);
}
