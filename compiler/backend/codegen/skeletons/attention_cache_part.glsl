// One query against one part of the keys. It leaves HEAD weighted sums of values, then the maximum and the total
// weight. Parts that the mask hides, such as those past a cache's contents, are skipped here and in the merge.
#include "attention_scores.glsl"
#include "reduce_across.glsl"

const uint VECTORS = HEAD / 4u, KEY_LANES = 2u, SLICES = THREADS / VECTORS, VALUES_AHEAD = 8u;
shared float weights[PART_KEYS];
shared vec4 sliceSums[THREADS];

#define FETCH_VALUES(batch) EACH(i, VALUES_AHEAD) \
  values[i] = loadValue(example, first + min(batch + i * SLICES + thread / VECTORS, PART_KEYS - 1u), \
                        head / GROUP, thread % VECTORS);

void main() {
  uint row = WORKGROUP_INDEX / PARTS, first = WORKGROUP_INDEX % PARTS * PART_KEYS, thread = THREAD_INDEX;
  uint example = row / (HEADS * QUERIES), head = row / QUERIES % HEADS, query = row % QUERIES;
  uvec2 keys = keysSeenBy(example, query, 1u, PART_KEYS);
  if (WORKGROUP_INDEX >= WORKGROUPS || first < keys.x || first >= keys.y) return;

  // The first values are on their way while the scores are found.
  vec4 values[VALUES_AHEAD];
  FETCH_VALUES(0u)
  float top = SCORE_FLOOR, total = 0.0;
  for (uint batch = 0u; batch < PART_KEYS; batch += THREADS / KEY_LANES) {
    uint place = batch + thread / KEY_LANES, key = first + place;
    float product = 0.0;
    EACH(i, VECTORS / KEY_LANES) {
      uint vector = i * KEY_LANES + thread % KEY_LANES;
      product += dot(loadQuery(example, query, head, vector), loadKey(example, key, head / GROUP, vector));
    }
    REDUCE_IN_SUBGROUP(product, reduce_sum, KEY_LANES)
    float score = isVisible(example, query, key) ? scoreOf(product, example, head, query, key) : -INFINITY;
    if (thread % KEY_LANES == 0u) weights[place] = score;
    top = max(top, score);
  }
  barrier();
  REDUCE_ACROSS(top, max, THREADS)

  Dropout dropout = dropoutOf(example);
  for (uint place = thread; place < PART_KEYS; place += THREADS) {
    float weight = weightOf(weights[place], top);
    total += weight;
    weights[place] = dropout.threshold > 0u ? weight * keepFactor(dropout, head, query, first + place) : weight;
  }
  barrier();
  REDUCE_ACROSS(total, reduce_sum, THREADS)

  vec4 sums = vec4(0);
  for (uint batch = 0u; batch < PART_KEYS; batch += VALUES_AHEAD * SLICES) {
    if (batch > 0u) FETCH_VALUES(batch)
    EACH(i, VALUES_AHEAD) {
      uint place = batch + i * SLICES + thread / VECTORS;
      if (place < PART_KEYS) sums += weights[place] * values[i];
    }
  }
  sliceSums[thread] = sums;
  barrier();
  if (thread > VECTORS) return;
  if (thread < VECTORS) EACH(slice, SLICES - 1u) sums += sliceSums[(slice + 1u) * VECTORS + thread];
  PARTIALS[WORKGROUP_INDEX * (VECTORS + 1u) + thread] = thread < VECTORS ? sums : vec4(top, total, 0, 0);
}
