// attention_query_grad.glsl with the scores in registers.
#include "attention_staged.glsl"

STAGED(key, QUERY_SIZE)
STAGED(value, VALUE_SIZE)

float logSumAt(ELEMENT, const in uint term, const in uint example, const in uint head, const in uint first) {
  return loadLogSum(example, head, min(first + row, QUERIES - 1u))[term];
}

float storeRowTermsAt(ELEMENT, const in uint example, const in uint head, const in uint first) {
  if (column == 0u && first + row < QUERIES)
    storeRowTerms(example, head, first + row, vec2(shiftOf(loadLogSum(example, head, first + row)), element));
  return element;
}

float gradientAt(ELEMENT, const in float product, const in float excess, const in float top, const in float logTotal) {
  vec2 logSum = vec2(top, logTotal);
  return probabilityOf(element, logSum, shiftOf(logSum)) * excess * scoreSlope(product);
}

void main() {
  START_AMONG_QUERIES
  Left(ROWS, QUERY_SIZE) queries;
  SumsOf(Operand, ROWS, VALUE_SIZE) outputs, storedGrads;
  coopMatLoadTensorNV(queries, OWN_ROWS(Query, QUERIES, QUERY_SIZE));
  coopMatLoadTensorNV(outputs, OWN_ROWS(Output, QUERIES, VALUE_SIZE));
  coopMatLoadTensorNV(storedGrads, OWN_ROWS(OutputGrad, QUERIES, VALUE_SIZE));
  Scores delta, top, logTotal;
  coopMatPerElementNV(top, Scores(0.0), logSumAt, 0u, place.example, place.head, FIRST_ROW);
  coopMatPerElementNV(logTotal, Scores(0.0), logSumAt, 1u, place.example, place.head, FIRST_ROW);
  coopMatReduceNV(delta, Sums(ROWS, VALUE_SIZE)(outputs) * Sums(ROWS, VALUE_SIZE)(storedGrads), gl_CooperativeMatrixReduceRowNV, plus);
  coopMatPerElementNV(delta, delta, storeRowTermsAt, place.example, place.head, FIRST_ROW);
  Left(ROWS, VALUE_SIZE) outputGrads = Left(ROWS, VALUE_SIZE)(storedGrads);
  Sums(ROWS, QUERY_SIZE) queryGrads = Sums(ROWS, QUERY_SIZE)(0.0);

  [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
    STAGE_KEYS
    FETCH_KEYS(first + OTHER)
    if (!isWithin(first, ownRange)) continue;
    Right(QUERY_SIZE, OTHER) keyColumns;
    Right(VALUE_SIZE, OTHER) valueColumns;
    READ_COLUMNS(keyColumns, key);
    Scores products = coopMatMulAdd(queries, keyColumns, Scores(0.0)), scores = products;
    READ_COLUMNS(valueColumns, value);
    Scores grads = coopMatMulAdd(outputGrads, valueColumns, Scores(0.0));
    FINISH_SCORES(scores, first)
    if (dropout.threshold > 0u) coopMatPerElementNV(grads, grads, droppedAt, MEMBERS(dropout), place.head, FIRST_ROW, first);
    coopMatPerElementNV(grads, scores, gradientAt, products, grads - delta, top, logTotal);
    ROUND(grads);
    Right(OTHER, QUERY_SIZE) keys;
    READ_ROWS(keys, key);
    queryGrads = coopMatMulAdd(Left(ROWS, OTHER)(grads), keys, queryGrads);
  }
  STORE_ROWS(queryGrads * SCALE, QueryGrad, QUERIES, QUERY_SIZE)
}
