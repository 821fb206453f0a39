// attention_key_grad.glsl with the scores in registers. The rows of a tile are keys, and its columns queries.
#include "attention_staged.glsl"

STAGED(query, QUERY_SIZE)
STAGED(outputGrad, VALUE_SIZE)
shared vec2 rowTerms[OTHER], logSums[OTHER];
vec2 nextRowTerms, nextLogSum;

#define PLACE const in uint example, const in uint head, const in uint firstQuery, const in uint firstKey

float probabilityAt(ELEMENT, PLACE) {
  return probabilityOf(scoreOf(element, example, head, firstQuery + column, firstKey + row), logSums[column], rowTerms[column].x);
}

float visibleAt(ELEMENT, PLACE) { return isVisible(firstQuery + column, firstKey + row) ? element : 0.0; }

float keepAt(ELEMENT, DROPOUT, PLACE) { return keepFactor(Dropout(key, threshold, gain), head, firstQuery + column, firstKey + row); }

float gradientAt(ELEMENT, const in float probability, const in float product) {
  return probability * (element - rowTerms[column].y) * scoreSlope(product);
}

void fetchQueries(Place place, uint head, uint first) {
  FETCH(query, Query, head, QUERIES, first)
  FETCH(outputGrad, OutputGrad, head, QUERIES, first)
  uint query = min(first + THREAD_INDEX % OTHER, QUERIES - 1u);
  nextRowTerms = loadRowTerms(place.example, head, query);
  if (!IS_PLAIN) nextLogSum = loadLogSum(place.example, head, query);
}

void stageQueries() {
  barrier();
  STAGE(query)
  STAGE(outputGrad)
  if (THREAD_INDEX < OTHER) rowTerms[THREAD_INDEX] = nextRowTerms;
  if (THREAD_INDEX < OTHER && !IS_PLAIN) logSums[THREAD_INDEX] = nextLogSum;
  barrier();
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Place place = placeAmongKeys();
  uvec2 range = queriesSeeing(place.first, OWN, OTHER), ownRange = queriesSeeing(FIRST_ROW, ROWS, OTHER);
  Dropout dropout = dropoutOf(place.example);
  Left(ROWS, QUERY_SIZE) keys;
  Left(ROWS, VALUE_SIZE) values;
  coopMatLoadTensorNV(keys, OWN_ROWS(Key, KEYS, QUERY_SIZE));
  coopMatLoadTensorNV(values, OWN_ROWS(Value, KEYS, VALUE_SIZE));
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
      READ_COLUMNS(queryColumns, query);
      Scores products = coopMatMulAdd(keys, queryColumns, Scores(0.0)), probabilities;
      READ_COLUMNS(outputGradColumns, outputGrad);
      Scores grads = coopMatMulAdd(values, outputGradColumns, Scores(0.0));
      coopMatPerElementNV(probabilities, products, probabilityAt, place.example, head, first, FIRST_ROW);
      if (!isAllVisible(first, OTHER, FIRST_ROW, ROWS))
        coopMatPerElementNV(probabilities, probabilities, visibleAt, place.example, head, first, FIRST_ROW);
      Scores kept = probabilities;
      if (dropout.threshold > 0u) {
        coopMatPerElementNV(kept, kept, keepAt, MEMBERS(dropout), place.example, head, first, FIRST_ROW);
        grads = grads * kept;
        kept = kept * probabilities;
      }
      coopMatPerElementNV(grads, grads, gradientAt, probabilities, products);

      Right(OTHER, QUERY_SIZE) queries;
      Right(OTHER, VALUE_SIZE) outputGrads;
      ROUND(kept);
      READ_ROWS(outputGrads, outputGrad);
      valueGrads = coopMatMulAdd(Left(ROWS, OTHER)(kept), outputGrads, valueGrads);
      ROUND(grads);
      READ_ROWS(queries, query);
      keyGrads = coopMatMulAdd(Left(ROWS, OTHER)(grads), queries, keyGrads);
    }
  }
  STORE_ROWS(keyGrads * SCALE, KeyGrad, KEYS, QUERY_SIZE)
  STORE_ROWS(valueGrads, ValueGrad, KEYS, VALUE_SIZE)
}
