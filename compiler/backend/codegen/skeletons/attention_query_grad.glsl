// dQ = dS x K, where dS = P (dP - delta), dP = dO x V^T and delta = sum(dO * O). It leaves delta for the next pass.
// own: Q, dO. other: K, V. sums: dQ.
#include "attention_place.glsl"
Place place;

vec4 loadOwn(uint which, uint row, uint vector) {
  return which == 0u ? loadQuery(place.example, place.first + row, place.head, vector)
                     : loadOutputGrad(place.example, place.first + row, place.head, vector);
}

Piece loadOther(uint which, uint key, uint piece) {
  return which == 0u ? loadKey(place.example, key, place.head / GROUP, piece)
                     : loadValue(place.example, key, place.head / GROUP, piece);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  storeQueryGrad(place.example, place.first + row, place.head, vector, value);
}

#include "attention_query_sums.glsl"

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  place = placeAmongQueries();
  Dropout dropout = dropoutOf(place.example);
  uint query = place.first + ownRow();
  EACH(which, 2u) fetchOwn(which);
  clearSums(0u);

  float delta = 0.0;
  for (uint vector = rowLane(); vector < HEAD / 4u; vector += ROW_LANES)
    delta += dot(loadOwn(1u, ownRow(), vector), loadOutput(place.example, query, place.head, vector));
  delta = rowSum(delta);
  vec2 logSum = loadLogSum(place.example, place.head, min(query, QUERIES - 1u));
  if (rowLane() == 0u && query < QUERIES) storeRowTerms(place.example, place.head, query, vec2(shiftOf(logSum), delta));

  uvec2 keys = keysSeenBy(place.example, place.first, OWN, OTHER);
  startOthers(keys.x, keys.y);
  [[dont_unroll]] for (uint first = keys.x; first < keys.y; first += OTHER) {
    stageOthers(first, keys.y);
    EACH(which, 2u) multiply(which);
    if (dropout.threshold > 0u)
      EACH(i, COLUMNS) weights[1][i] *= keepFactor(dropout, place.head, query, first + columnOf(i));
    EACH(i, COLUMNS) {
      uint key = first + columnOf(i);
      float product = weights[0][i], score = scoreOf(product, place.example, place.head, query, key);
      weights[0][i] = probabilityOf(score, logSum, shiftOf(logSum)) * (weights[1][i] - delta) * scoreSlope(product);
    }
    if (!isAllVisible(place.example, place.first, OWN, first, OTHER))
      EACH(i, COLUMNS) if (!isVisible(place.example, query, first + columnOf(i))) weights[0][i] = 0.0;
    accumulate(0u, 0u, 0u);
  }
  storeSums(0u, SCALE, QUERIES - place.first);
}
