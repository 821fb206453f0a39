// attention_forward.glsl with the scores in registers.
#include "attention_staged.glsl"

STAGED(key, QUERY_SIZE)
STAGED(value, VALUE_SIZE)

float larger(const in float a, const in float b) { return max(a, b); }
float largerAt(ELEMENT, const in float other) { return max(element, other); }
float weightAt(ELEMENT, const in float top) { return weightOf(element, top); }
float correctionAt(ELEMENT, const in float top) { return correctionOf(element, top); }
float inverseAt(ELEMENT) { return inverseOrZero(element); }

float storeLogSumAt(ELEMENT, const in float total, const in uint example, const in uint head, const in uint first) {
  if (column == 0u && first + row < QUERIES) storeLogSum(example, head, first + row, logSumOf(element, total));
  return element;
}

void main() {
  START_AMONG_QUERIES
  Left(ROWS, QUERY_SIZE) queries;
  coopMatLoadTensorNV(queries, OWN_ROWS(Query, QUERIES, QUERY_SIZE));
  Sums(ROWS, VALUE_SIZE) outputs = Sums(ROWS, VALUE_SIZE)(0.0), factors;
  Scores top = Scores(SCORE_FLOOR), total = Scores(0.0);

  [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
    STAGE_KEYS
    FETCH_KEYS(first + OTHER)
    if (!isWithin(first, ownRange)) continue;
    Right(QUERY_SIZE, OTHER) keys;
    READ_COLUMNS(keys, key);
    Scores scores = coopMatMulAdd(queries, keys, Scores(0.0)), ofRow, correction, weights;
    FINISH_SCORES(scores, first)

    coopMatReduceNV(ofRow, scores, gl_CooperativeMatrixReduceRowNV, larger);
    coopMatPerElementNV(ofRow, ofRow, largerAt, top);
    coopMatPerElementNV(correction, top, correctionAt, ofRow);
    top = ofRow;
    coopMatPerElementNV(weights, scores, weightAt, top);
    coopMatReduceNV(ofRow, weights, gl_CooperativeMatrixReduceRowNV, plus);
    total = total * correction + ofRow;
    if (dropout.threshold > 0u) coopMatPerElementNV(weights, weights, droppedAt, MEMBERS(dropout), place.head, FIRST_ROW, first);

    Right(OTHER, VALUE_SIZE) values;
    READ_ROWS(values, value);
    SPREAD(factors, correction);
    ROUND(weights);
    outputs = coopMatMulAdd(Left(ROWS, OTHER)(weights), values, outputs * factors);
  }

  coopMatPerElementNV(top, top, storeLogSumAt, total, place.example, place.head, FIRST_ROW);
  coopMatPerElementNV(total, total, inverseAt);
  SPREAD(factors, total);
  STORE_ROWS(outputs * factors, Output, QUERIES, VALUE_SIZE)
}
