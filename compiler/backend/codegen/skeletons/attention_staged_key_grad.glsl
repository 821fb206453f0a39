// attention_key_grad.glsl with the scores in registers. The rows of a tile are keys, and its columns queries.
#include "attention_staged.glsl"

DECLARE_TILE(query, QUERY_SIZE)
DECLARE_TILE(outputGrad, VALUE_SIZE)
shared vec2 rowTerms[OTHER], logSums[OTHER];
vec2 nextRowTerms, nextLogSum;

// Where a subgroup's scores lie among all.
#define AMONG_SCORES const in uint example, const in uint head, const in uint firstQuery, const in uint firstKey

float probabilityAt(AT_ELEMENT, AMONG_SCORES) {
  return probabilityOf(scoreOf(element, example, head, firstQuery + column, firstKey + row),
                       logSums[column], rowTerms[column].x);
}

float inBandAt(AT_ELEMENT, AMONG_SCORES) {
  return isInBand(example, firstQuery + column, firstKey + row) ? element : 0.0;
}

float inRecordAt(AT_ELEMENT, AMONG_SCORES) {
  return isInRecord(example, firstQuery + column, firstKey + row) ? element : 0.0;
}

float keepAt(AT_ELEMENT, DROPOUT_PARAMETERS, AMONG_SCORES) {
  return keepFactor(Dropout(key, threshold, gain), head, firstQuery + column, firstKey + row);
}

// dS = P (dP - delta), where the element is dP.
float gradientAt(AT_ELEMENT, const in float probability, const in float product) {
  return probability * (element - rowTerms[column].y) * scoreSlope(product);
}

void fetchQueries(Place place, uint head, uint first) {
  FETCH_TILE(query, Query, place.example, head, first, QUERIES)
  FETCH_TILE(outputGrad, OutputGrad, place.example, head, first, QUERIES)
  uint query = min(first + THREAD_INDEX % OTHER, QUERIES - 1u);
  nextRowTerms = loadRowTerms(place.example, head, query);
  if (!IS_PLAIN) nextLogSum = loadLogSum(place.example, head, query);
}

void stageQueries() {
  barrier();
  STAGE_TILE(query)
  STAGE_TILE(outputGrad)
  if (THREAD_INDEX < OTHER) rowTerms[THREAD_INDEX] = nextRowTerms;
  if (THREAD_INDEX < OTHER && !IS_PLAIN) logSums[THREAD_INDEX] = nextLogSum;
  barrier();
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Place place = placeAmongKeys();
  uvec2 range = queriesSeeing(place.example, place.first, OWN, OTHER);
  uvec2 ownRange = queriesSeeing(place.example, FIRST_ROW(place), ROWS, OTHER);
  // Before this query, all of the subgroup's keys are within each query's record.
  uint earliestEnd = firstQueryPast(place.example, FIRST_ROW(place));
  Dropout dropout = dropoutOf(place.example);
  Left(ROWS, QUERY_SIZE) keys;
  Left(ROWS, VALUE_SIZE) values;
  coopMatLoadTensorNV(keys, OWN_ROWS(place, Key, KEYS, QUERY_SIZE));
  coopMatLoadTensorNV(values, OWN_ROWS(place, Value, KEYS, VALUE_SIZE));
  Sums(ROWS, QUERY_SIZE) keyGrads = Sums(ROWS, QUERY_SIZE)(0.0);
  Sums(ROWS, VALUE_SIZE) valueGrads = Sums(ROWS, VALUE_SIZE)(0.0);

  [[dont_unroll]] for (uint member = 0u; member < GROUP; ++member) {
    uint head = place.head * GROUP + member;
    if (range.x < range.y) fetchQueries(place, head, range.x);
    [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
      stageQueries();
      if (first + OTHER < range.y) fetchQueries(place, head, first + OTHER);
      if (!isWithin(first, ownRange)) continue;
      Right(QUERY_SIZE, OTHER) queryColumns;
      Right(VALUE_SIZE, OTHER) outputGradColumns;
      LOAD_TILE_TRANSPOSED(queryColumns, query);
      Scores products = coopMatMulAdd(keys, queryColumns, Scores(0.0)), probabilities;
      LOAD_TILE_TRANSPOSED(outputGradColumns, outputGrad);
      Scores grads = coopMatMulAdd(values, outputGradColumns, Scores(0.0));
      coopMatPerElementNV(probabilities, products, probabilityAt, place.example, head, first, FIRST_ROW(place));
      if (!isAllInBand(place.example, first, OTHER, FIRST_ROW(place), ROWS))
        coopMatPerElementNV(probabilities, probabilities, inBandAt, place.example, head, first, FIRST_ROW(place));
      if (HAS_FIRST_KEY && first + OTHER > earliestEnd)
        coopMatPerElementNV(probabilities, probabilities, inRecordAt, place.example, head, first, FIRST_ROW(place));
      Scores kept = probabilities;
      if (dropout.threshold > 0u) {
        coopMatPerElementNV(kept, kept, keepAt, DROPOUT_ARGUMENTS(dropout), place.example, head, first,
                            FIRST_ROW(place));
        grads = grads * kept;
        kept = kept * probabilities;
      }
      coopMatPerElementNV(grads, grads, gradientAt, probabilities, products);

      Right(OTHER, QUERY_SIZE) queries;
      Right(OTHER, VALUE_SIZE) outputGrads;
      coopMatPerElementNV(kept, kept, roundOperandAt);
      LOAD_TILE(outputGrads, outputGrad);
      valueGrads = coopMatMulAdd(Left(ROWS, OTHER)(kept), outputGrads, valueGrads);
      coopMatPerElementNV(grads, grads, roundOperandAt);
      LOAD_TILE(queries, query);
      keyGrads = coopMatMulAdd(Left(ROWS, OTHER)(grads), queries, keyGrads);
    }
  }
  STORE_OWN_ROWS(keyGrads * SCALE, place, KeyGrad, KEYS, QUERY_SIZE)
  STORE_OWN_ROWS(valueGrads, place, ValueGrad, KEYS, VALUE_SIZE)
}
