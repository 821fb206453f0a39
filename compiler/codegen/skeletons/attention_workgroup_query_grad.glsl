// attention_query_grad.glsl on workgroup matrices.
#include "attention_workgroup.glsl"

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
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Place place = placeAmongQueries();
  Dropout dropout = dropoutOf(place.example);
  SumsOf(Operand, OWN, VALUE_SIZE) outputs, storedGrads;
  coopMatLoadTensorNV(outputs, QUERY_ROWS(Output, VALUE_SIZE, place.head, place.first, OWN));
  coopMatLoadTensorNV(storedGrads, QUERY_ROWS(OutputGrad, VALUE_SIZE, place.head, place.first, OWN));
  Scores delta, top, logTotal;
  coopMatReduceNV(delta, Sums(OWN, VALUE_SIZE)(outputs) * Sums(OWN, VALUE_SIZE)(storedGrads), gl_CooperativeMatrixReduceRowNV, plus);
  coopMatPerElementNV(delta, delta, storeRowTermsAt, place.example, place.head, place.first);
  coopMatPerElementNV(top, delta, logSumAt, 0u, place.example, place.head, place.first);
  coopMatPerElementNV(logTotal, delta, logSumAt, 1u, place.example, place.head, place.first);

  Left(OWN, QUERY_SIZE) queries;
  coopMatLoadTensorNV(queries, QUERY_ROWS(Query, QUERY_SIZE, place.head, place.first, OWN));
  Left(OWN, VALUE_SIZE) outputGrads = Left(OWN, VALUE_SIZE)(storedGrads);
  Sums(OWN, QUERY_SIZE) queryGrads = Sums(OWN, QUERY_SIZE)(0.0);

  uvec2 range = keysSeenBy(place.first, OWN, OTHER);
  [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
    Right(QUERY_SIZE, OTHER) keyColumns;
    Right(VALUE_SIZE, OTHER) valueColumns;
    Right(OTHER, QUERY_SIZE) keys;
    coopMatLoadTensorNV(keyColumns, KEY_ROWS(Key, QUERY_SIZE, place.head / GROUP, first, OTHER), TRANSPOSED);
    coopMatLoadTensorNV(valueColumns, KEY_ROWS(Value, VALUE_SIZE, place.head / GROUP, first, OTHER), TRANSPOSED);
    coopMatLoadTensorNV(keys, KEY_ROWS(Key, QUERY_SIZE, place.head / GROUP, first, OTHER));
    Scores products = coopMatMulAdd(queries, keyColumns, Scores(0.0)), scores = products;
    Scores grads = coopMatMulAdd(outputGrads, valueColumns, Scores(0.0));
    FINISH_SCORES(scores, first)
    if (dropout.threshold > 0u) coopMatPerElementNV(grads, grads, droppedAt, MEMBERS(dropout), place.head, place.first, first);
    coopMatPerElementNV(grads, scores, gradientAt, products, grads - delta, top, logTotal);
    queryGrads = coopMatMulAdd(Left(OWN, OTHER)(grads), keys, queryGrads);
  }
  SumsOf(Operand, OWN, QUERY_SIZE) stored = SumsOf(Operand, OWN, QUERY_SIZE)(queryGrads * SCALE);
  coopMatStoreTensorNV(stored, QUERY_ROWS(QueryGrad, QUERY_SIZE, place.head, place.first, OWN));
}
