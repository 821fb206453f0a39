// output = softmax(scores) x V with an online maximum and sum, over the tiles of keys that the mask leaves.
// own: Q. other: K, V. sums: the output.
#include "attention_place.glsl"
Place place;

vec4 loadOwn(uint which, uint row, uint vector) {
  return loadQuery(place.example, place.first + row, place.head, vector);
}

Piece loadOther(uint which, uint key, uint piece) {
  return which == 0u ? loadKey(place.example, key, place.head / GROUP, piece)
                     : loadValue(place.example, key, place.head / GROUP, piece);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  storeOutput(place.example, place.first + row, place.head, vector, value);
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  place = placeAmongQueries();
  Dropout dropout = dropoutOf(place.example);
  uint query = place.first + ownRow();
  fetchOwn(0u);
  clearSums(0u);

  float top = SCORE_FLOOR, total = 0.0;
  uvec2 keys = keysSeenBy(place.example, place.first, OWN, OTHER);
  startOthers(keys.x, keys.y);
  [[dont_unroll]] for (uint first = keys.x; first < keys.y; first += OTHER) {
    stageOthers(first, keys.y);
    multiply(0u);
    float oldTop = top;
    EACH(i, COLUMNS) weights[0][i] = scoreOf(weights[0][i], place.example, place.head, query, first + columnOf(i));
    if (!isAllVisible(place.example, place.first, OWN, first, OTHER))
      EACH(i, COLUMNS) if (!isVisible(place.example, query, first + columnOf(i))) weights[0][i] = -INFINITY;
    EACH(i, COLUMNS) top = max(top, weights[0][i]);
    top = rowMax(top);
    float correction = correctionOf(oldTop, top);
    total *= correction;
    EACH(i, COLUMNS) {
      weights[0][i] = weightOf(weights[0][i], top, 1.0);
      total += weights[0][i];
    }
    if (dropout.threshold > 0u)
      EACH(i, COLUMNS) weights[0][i] *= keepFactor(dropout, place.head, query, first + columnOf(i));
    rescale(0u, correction);
    accumulate(0u, 0u, 1u);
  }
  total = rowSum(total);
  storeSums(0u, inverseOrZero(total), QUERIES - place.first);
  if (rowLane() == 0u && query < QUERIES) storeLogSum(place.example, place.head, query, logSumOf(top, total));
  roundFinishedRows(place);
}
