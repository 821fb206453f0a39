// attention_forward.glsl on workgroup matrices.
#include "attention_workgroup.glsl"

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
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Place place = placeAmongQueries();
  Dropout dropout = dropoutOf(place.example);
  Left(OWN, QUERY_SIZE) queries;
  coopMatLoadTensorNV(queries, QUERY_ROWS(Query, QUERY_SIZE, place.head, place.first, OWN));
  Sums(OWN, VALUE_SIZE) outputs = Sums(OWN, VALUE_SIZE)(0.0), factors;
  Scores top = Scores(SCORE_FLOOR), total = Scores(0.0);

  uvec2 range = keysSeenBy(place.first, OWN, OTHER);
  [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
    Right(QUERY_SIZE, OTHER) keys;
    coopMatLoadTensorNV(keys, KEY_ROWS(Key, QUERY_SIZE, place.head / GROUP, first, OTHER), TRANSPOSED);
    Scores scores = coopMatMulAdd(queries, keys, Scores(0.0)), ofRow, correction, weights;
    FINISH_SCORES(scores, first)

    coopMatReduceNV(ofRow, scores, gl_CooperativeMatrixReduceRowNV, larger);
    coopMatPerElementNV(ofRow, ofRow, largerAt, top);
    coopMatPerElementNV(correction, top, correctionAt, ofRow);
    top = ofRow;
    coopMatPerElementNV(weights, scores, weightAt, top);
    coopMatReduceNV(ofRow, weights, gl_CooperativeMatrixReduceRowNV, plus);
    total = total * correction + ofRow;
    if (dropout.threshold > 0u) coopMatPerElementNV(weights, weights, droppedAt, MEMBERS(dropout), place.head, place.first, first);

    Right(OTHER, VALUE_SIZE) values;
    coopMatLoadTensorNV(values, KEY_ROWS(Value, VALUE_SIZE, place.head / GROUP, first, OTHER));
    SPREAD(factors, correction);
    outputs = coopMatMulAdd(Left(OWN, OTHER)(weights), values, outputs * factors);
  }

  coopMatPerElementNV(top, top, storeLogSumAt, total, place.example, place.head, place.first);
  coopMatPerElementNV(total, total, inverseAt);
  SPREAD(factors, total);
  SumsOf(Operand, OWN, VALUE_SIZE) stored = SumsOf(Operand, OWN, VALUE_SIZE)(outputs * factors);
  coopMatStoreTensorNV(stored, QUERY_ROWS(Output, VALUE_SIZE, place.head, place.first, OWN));
}
