// One query against one part of the keys. It leaves HEAD weighted sums of values, then the maximum and the total
// weight. Parts that the mask hides, such as those past a cache's contents, are skipped here and in the merge.
#include "attention_scores.glsl"
#include "reduce_across.glsl"

// A thread has the same vector of every key and value that it visits, so it needs only that vector of the query. In a
// batch it visits AHEAD_ROWS, which are SLICES apart.
const uint VECTORS = HEAD / 4u, SLICES = THREADS / VECTORS, AHEAD_ROWS = 8u, BATCH_KEYS = AHEAD_ROWS * SLICES;
shared float weights[PART_KEYS];
// Each thread's shares of its scores, and in the end its weighted sum.
shared vec4 shares[2][THREADS];

#define FETCH(rows, load, batch) EACH(i, AHEAD_ROWS) \
  rows[i] = load(example, first + min(batch + i * SLICES + thread / VECTORS, PART_KEYS - 1u), head / GROUP, \
                 thread % VECTORS);

void main() {
  uint row = WORKGROUP_INDEX / PARTS, first = WORKGROUP_INDEX % PARTS * PART_KEYS, thread = THREAD_INDEX;
  uint example = row / (HEADS * QUERIES), head = row / QUERIES % HEADS, query = row % QUERIES;
  uvec2 keys = keysSeenBy(example, query, 1u, PART_KEYS);
  if (WORKGROUP_INDEX >= WORKGROUPS || first < keys.x || first >= keys.y) return;

  // The first values are on their way while the scores are found.
  vec4 values[AHEAD_ROWS], keyRows[AHEAD_ROWS], queryVector = loadQuery(example, query, head, thread % VECTORS);
  FETCH(values, loadValue, 0u)
  float top = SCORE_FLOOR, total = 0.0;
  for (uint batch = 0u; batch < PART_KEYS; batch += BATCH_KEYS) {
    FETCH(keyRows, loadKey, batch)
    vec4 own[2];
    EACH(i, AHEAD_ROWS) own[i / 4u][i % 4u] = dot(queryVector, keyRows[i]);
    if (batch > 0u) barrier();
    EACH(four, 2u) shares[four][thread] = own[four];
    barrier();
    for (uint key = thread; key < min(BATCH_KEYS, PART_KEYS - batch); key += THREADS) {
      uint i = key / SLICES, slice = key % SLICES, place = batch + key;
      float product = 0.0;
      // Each slice starts at another vector, against bank conflicts.
      EACH(vector, VECTORS) product += shares[i / 4u][slice * VECTORS + (vector + slice) % VECTORS][i % 4u];
      weights[place] =
          isVisible(example, query, first + place) ? scoreOf(product, example, head, query, first + place) : -INFINITY;
      top = max(top, weights[place]);
    }
  }
  barrier();
  REDUCE_ACROSS(top, max, THREADS)

  Dropout dropout = dropoutOf(example);
  for (uint place = thread; place < PART_KEYS; place += THREADS) {
    float weight = weightOf(weights[place], top, 1.0);
    total += weight;
    weights[place] = dropout.threshold > 0u ? weight * keepFactor(dropout, head, query, first + place) : weight;
  }
  barrier();
  REDUCE_ACROSS(total, reduce_sum, THREADS)

  vec4 sums = vec4(0);
  for (uint batch = 0u; batch < PART_KEYS; batch += BATCH_KEYS) {
    if (batch > 0u) FETCH(values, loadValue, batch)
    EACH(i, AHEAD_ROWS) {
      uint place = batch + i * SLICES + thread / VECTORS;
      if (place < PART_KEYS) sums += weights[place] * values[i];
    }
  }
  shares[0][thread] = sums;
  barrier();
  if (thread > VECTORS) return;
  if (thread < VECTORS) EACH(slice, SLICES - 1u) sums += shares[0][(slice + 1u) * VECTORS + thread];
  PARTIALS[WORKGROUP_INDEX * (VECTORS + 1u) + thread] = thread < VECTORS ? sums : vec4(top, total, 0, 0);
}
