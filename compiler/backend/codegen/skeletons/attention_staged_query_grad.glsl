// attention_query_grad.glsl with the scores in registers.
#include "attention_staged_queries.glsl"

float logSumAt(AT_ELEMENT, const in uint term, const in uint example, const in uint head, const in uint first) {
  return loadLogSum(example, head, min(first + row, QUERIES - 1u))[term];
}

float storeRowTermsAt(AT_ELEMENT, const in uint example, const in uint head, const in uint first) {
  if (column == 0u && first + row < QUERIES)
    storeRowTerms(example, head, first + row, vec2(shiftOf(loadLogSum(example, head, first + row)), element));
  return element;
}

// dS = P (dP - delta), where the element is the score and `excess` is dP - delta.
float gradientAt(AT_ELEMENT, const in float product, const in float excess, const in float top,
                 const in float logTotal) {
  vec2 logSum = vec2(top, logTotal);
  return probabilityOf(element, logSum, shiftOf(logSum)) * excess * scoreSlope(product);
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
  SumsOf(Operand, ROWS, VALUE_SIZE) outputs, storedGrads;
  coopMatLoadTensorNV(queries, OWN_ROWS(place, Query, QUERIES, QUERY_SIZE));
  coopMatLoadTensorNV(outputs, OWN_ROWS(place, Output, QUERIES, VALUE_SIZE));
  coopMatLoadTensorNV(storedGrads, OWN_ROWS(place, OutputGrad, QUERIES, VALUE_SIZE));
  Scores delta, top, logTotal;
  coopMatPerElementNV(top, Scores(0.0), logSumAt, 0u, place.example, place.head, FIRST_ROW(place));
  coopMatPerElementNV(logTotal, Scores(0.0), logSumAt, 1u, place.example, place.head, FIRST_ROW(place));
  REDUCE_ROWS(delta, Sums(ROWS, VALUE_SIZE)(outputs) * Sums(ROWS, VALUE_SIZE)(storedGrads), plus);
  coopMatPerElementNV(delta, delta, storeRowTermsAt, place.example, place.head, FIRST_ROW(place));
  Left(ROWS, VALUE_SIZE) outputGrads = Left(ROWS, VALUE_SIZE)(storedGrads);
  Sums(ROWS, QUERY_SIZE) queryGrads = Sums(ROWS, QUERY_SIZE)(0.0);

  [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
    STAGE_KEYS()
    FETCH_KEYS(place, first + OTHER, range.y)
    if (!isWithin(first, ownRange)) continue;
    Right(QUERY_SIZE, OTHER) keyColumns;
    Right(VALUE_SIZE, OTHER) valueColumns;
    LOAD_TILE_TRANSPOSED(keyColumns, key);
    Scores products = coopMatMulAdd(queries, keyColumns, Scores(0.0)), scores = products;
    LOAD_TILE_TRANSPOSED(valueColumns, value);
    Scores grads = coopMatMulAdd(outputGrads, valueColumns, Scores(0.0));
    BIAS_AND_MASK(scores, place, first, latestStart)
    APPLY_DROPOUT(grads, dropout, place, first)
    coopMatPerElementNV(grads, scores, gradientAt, products, grads - delta, top, logTotal);
    coopMatPerElementNV(grads, grads, roundOperandAt);
    Right(OTHER, QUERY_SIZE) keys;
    LOAD_TILE(keys, key);
    queryGrads = coopMatMulAdd(Left(ROWS, OTHER)(grads), keys, queryGrads);
  }
  STORE_OWN_ROWS(queryGrads * SCALE, place, QueryGrad, QUERIES, QUERY_SIZE)
}
