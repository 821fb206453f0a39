// Merges the parts that attention_cache_part.glsl left for one query. SLICES threads share each vector of the output.
#include "attention_scores.glsl"

const uint VECTORS = HEAD / 4u, SLICES = THREADS / VECTORS;
shared vec4 sliceSums[THREADS];
shared vec2 sliceTerms[THREADS];

void merge(inout vec4 sums, inout vec2 terms, vec4 moreSums, vec2 moreTerms) {
  float top = max(terms.x, moreTerms.x), own = correctionOf(terms.x, top), more = correctionOf(moreTerms.x, top);
  sums = sums * own + moreSums * more;
  terms = vec2(top, terms.y * own + moreTerms.y * more);
}

void main() {
  uint row = WORKGROUP_INDEX, thread = gl_LocalInvocationIndex;
  if (row >= WORKGROUPS) return;
  uint example = row / (HEADS * QUERIES), head = row / QUERIES % HEADS, query = row % QUERIES;
  uvec2 keys = keysSeenBy(example, query, 1u, PART_KEYS);
  vec4 sums = vec4(0);
  vec2 terms = vec2(SCORE_FLOOR, 0.0);
  for (uint part = keys.x / PART_KEYS + thread / VECTORS; part * PART_KEYS < keys.y; part += SLICES) {
    uint start = (row * PARTS + part) * (VECTORS + 1u);
    merge(sums, terms, PARTIALS[start + thread % VECTORS], PARTIALS[start + VECTORS].xy);
  }
  sliceSums[thread] = sums;
  sliceTerms[thread] = terms;
  barrier();
  if (thread >= VECTORS) return;
  for (uint slice = 1u; slice < SLICES; ++slice)
    merge(sums, terms, sliceSums[slice * VECTORS + thread], sliceTerms[slice * VECTORS]);
  storeOutput(example, query, head, thread, sums * inverseOrZero(terms.y));
  if (thread == 0u) storeLogSum(example, head, query, logSumOf(terms.x, terms.y));
}
