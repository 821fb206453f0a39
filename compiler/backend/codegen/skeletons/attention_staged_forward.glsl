// attention_forward.glsl with the scores in registers.
#include "attention_staged_queries.glsl"

float larger(const in float a, const in float b) { return max(a, b); }
float largerAt(AT_ELEMENT, const in float other) { return max(element, other); }
float weightAt(AT_ELEMENT, const in float top) { return weightOf(element, top); }
float correctionAt(AT_ELEMENT, const in float top) { return correctionOf(element, top); }
float inverseAt(AT_ELEMENT) { return inverseOrZero(element); }

float storeLogSumAt(AT_ELEMENT, const in float total, const in uint example, const in uint head, const in uint first) {
  if (column == 0u && first + row < QUERIES) storeLogSum(example, head, first + row, logSumOf(element, total));
  return element;
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Place place = placeAmongQueries();
  uvec2 range = keysSeenBy(place.example, place.first, OWN, OTHER);
  uvec2 ownRange = keysSeenBy(place.example, FIRST_ROW(place), ROWS, OTHER);
  int latestStart = latestFirstKey(place);
  FETCH_KEYS(place, range.x, range.y)
  Dropout dropout = dropoutOf(place.example);
  Left(ROWS, QUERY_SIZE) queries;
  coopMatLoadTensorNV(queries, OWN_ROWS(place, Query, QUERIES, QUERY_SIZE));
  Sums(ROWS, VALUE_SIZE) outputs = Sums(ROWS, VALUE_SIZE)(0.0), factors;
  Scores top = Scores(SCORE_FLOOR), total = Scores(0.0);

  [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
    STAGE_KEYS()
    FETCH_KEYS(place, first + OTHER, range.y)
    if (!isWithin(first, ownRange)) continue;
    Right(QUERY_SIZE, OTHER) keys;
    LOAD_TILE_TRANSPOSED(keys, key);
    Scores scores = coopMatMulAdd(queries, keys, Scores(0.0)), ofRow, correction, weights;
    BIAS_AND_MASK(scores, place, first, latestStart)

    // The online softmax: when a row's maximum rises, what it has summed so far shrinks by `correction`.
    REDUCE_ROWS(ofRow, scores, larger);
    coopMatPerElementNV(ofRow, ofRow, largerAt, top);
    coopMatPerElementNV(correction, top, correctionAt, ofRow);
    top = ofRow;
    coopMatPerElementNV(weights, scores, weightAt, top);
    REDUCE_ROWS(ofRow, weights, plus);
    total = total * correction + ofRow;
    APPLY_DROPOUT(weights, dropout, place, first)

    Right(OTHER, VALUE_SIZE) values;
    LOAD_TILE(values, value);
    BROADCAST_ROWS(factors, correction);
    coopMatPerElementNV(weights, weights, roundOperandAt);
    outputs = coopMatMulAdd(Left(ROWS, OTHER)(weights), values, outputs * factors);
  }

  coopMatPerElementNV(top, top, storeLogSumAt, total, place.example, place.head, FIRST_ROW(place));
  coopMatPerElementNV(total, total, inverseAt);
  BROADCAST_ROWS(factors, total);
  STORE_OWN_ROWS(outputs * factors, place, Output, QUERIES, VALUE_SIZE)
}
