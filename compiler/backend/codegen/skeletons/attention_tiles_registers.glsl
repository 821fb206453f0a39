// attention_tiles.glsl in f32 on any device. The four threads of a row each hold every fourth quad of it.
const uint ROW_LANES = 4u, QUADS = HEAD / 4u, OWN_QUADS = QUADS / ROW_LANES;
#include "attention_tiles.glsl"

vec4 own[2][OWN_QUADS], sums[2][OWN_QUADS];
shared vec4 others[2][OTHER * QUADS];

uint columnOf(uint i) { return i * ROW_LANES + rowLane(); }

void fetchOwn(uint which) {
  EACH(i, OWN_QUADS) own[which][i] = loadOwn(which, ownRow(), i * ROW_LANES + rowLane());
}

void clearSums(uint which) { EACH(i, OWN_QUADS) sums[which][i] = vec4(0); }

void stageOthers(uint first) {
  barrier();
  for (uint i = THREAD_INDEX; i < OTHER * QUADS; i += THREADS)
    EACH(which, 2u) others[which][i] = loadOther(which, first + i / QUADS, i % QUADS);
  barrier();
}

void multiply(uint which) {
  EACH(column, OTHER) {
    float product = 0.0;
    EACH(i, OWN_QUADS) product += dot(own[which][i], others[which][column * QUADS + i * ROW_LANES + rowLane()]);
    product = rowSum(product);
    if (column % ROW_LANES == 0u || column % ROW_LANES == rowLane()) weights[which][column / ROW_LANES] = product;
  }
}

void accumulate(uint which, uint whichWeights, uint whichOther) {
  EACH(column, OTHER) {
    uint holder = gl_SubgroupInvocationID - rowLane() + column % ROW_LANES;
    float weight = subgroupShuffle(weights[whichWeights][column / ROW_LANES], holder);
    EACH(i, OWN_QUADS) sums[which][i] += weight * others[whichOther][column * QUADS + i * ROW_LANES + rowLane()];
  }
}

void rescale(uint which, float factor) { EACH(i, OWN_QUADS) sums[which][i] *= factor; }

void storeSums(uint which, float factor) {
  EACH(i, OWN_QUADS) storeOwn(which, ownRow(), i * ROW_LANES + rowLane(), sums[which][i] * factor);
}
