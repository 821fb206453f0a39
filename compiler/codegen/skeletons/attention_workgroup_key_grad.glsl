// attention_key_grad.glsl on workgroup matrices. The rows of a tile are keys, and its columns queries.
#include "attention_workgroup.glsl"

#define PLACE const in uint example, const in uint head, const in uint firstQuery, const in uint firstKey

uint clampedQuery(uint query) { return QUERIES % OTHER == 0u ? query : min(query, QUERIES - 1u); }

float probabilityAt(ELEMENT, PLACE) {
  uint query = clampedQuery(firstQuery + column);
  return probabilityOf(scoreOf(element, example, head, query, firstKey + row), loadLogSum(example, head, query),
                       loadRowTerms(example, head, query).x);
}

float visibleAt(ELEMENT, PLACE) { return isVisible(firstQuery + column, firstKey + row) ? element : 0.0; }

float keepAt(ELEMENT, DROPOUT, PLACE) { return keepFactor(Dropout(key, threshold, gain), head, firstQuery + column, firstKey + row); }

float gradientAt(ELEMENT, const in float probability, const in float product, PLACE) {
  return probability * (element - loadRowTerms(example, head, clampedQuery(firstQuery + column)).y) * scoreSlope(product);
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Place place = placeAmongKeys();
  Dropout dropout = dropoutOf(place.example);
  Left(OWN, QUERY_SIZE) keys;
  Left(OWN, VALUE_SIZE) values;
  coopMatLoadTensorNV(keys, KEY_ROWS(Key, QUERY_SIZE, place.head, place.first, OWN));
  coopMatLoadTensorNV(values, KEY_ROWS(Value, VALUE_SIZE, place.head, place.first, OWN));
  Sums(OWN, QUERY_SIZE) keyGrads = Sums(OWN, QUERY_SIZE)(0.0);
  Sums(OWN, VALUE_SIZE) valueGrads = Sums(OWN, VALUE_SIZE)(0.0);

  uvec2 range = queriesSeeing(place.first, OWN, OTHER);
  [[dont_unroll]] for (uint head = place.head * GROUP; head < (place.head + 1u) * GROUP; ++head)
    [[dont_unroll]] for (uint first = range.x; first < range.y; first += OTHER) {
      Right(QUERY_SIZE, OTHER) queryColumns;
      Right(VALUE_SIZE, OTHER) outputGradColumns;
      coopMatLoadTensorNV(queryColumns, QUERY_ROWS(Query, QUERY_SIZE, head, first, OTHER), TRANSPOSED);
      coopMatLoadTensorNV(outputGradColumns, QUERY_ROWS(OutputGrad, VALUE_SIZE, head, first, OTHER), TRANSPOSED);
      Scores products = coopMatMulAdd(keys, queryColumns, Scores(0.0)), probabilities;
      Scores grads = coopMatMulAdd(values, outputGradColumns, Scores(0.0));
      coopMatPerElementNV(probabilities, products, probabilityAt, place.example, head, first, place.first);
      if (!isAllVisible(first, OTHER, place.first, OWN))
        coopMatPerElementNV(probabilities, probabilities, visibleAt, place.example, head, first, place.first);
      Scores kept = probabilities;
      if (dropout.threshold > 0u) {
        coopMatPerElementNV(kept, kept, keepAt, MEMBERS(dropout), place.example, head, first, place.first);
        grads = grads * kept;
        kept = kept * probabilities;
      }
      coopMatPerElementNV(grads, grads, gradientAt, probabilities, products, place.example, head, first, place.first);

      Right(OTHER, QUERY_SIZE) queries;
      Right(OTHER, VALUE_SIZE) outputGrads;
      coopMatLoadTensorNV(outputGrads, QUERY_ROWS(OutputGrad, VALUE_SIZE, head, first, OTHER));
      coopMatLoadTensorNV(queries, QUERY_ROWS(Query, QUERY_SIZE, head, first, OTHER));
      valueGrads = coopMatMulAdd(Left(OWN, OTHER)(kept), outputGrads, valueGrads);
      keyGrads = coopMatMulAdd(Left(OWN, OTHER)(grads), queries, keyGrads);
    }
  SumsOf(Operand, OWN, QUERY_SIZE) storedKeys = SumsOf(Operand, OWN, QUERY_SIZE)(keyGrads * SCALE);
  SumsOf(Operand, OWN, VALUE_SIZE) storedValues = SumsOf(Operand, OWN, VALUE_SIZE)(valueGrads);
  coopMatStoreTensorNV(storedKeys, KEY_ROWS(KeyGrad, QUERY_SIZE, place.head, place.first, OWN));
  coopMatStoreTensorNV(storedValues, KEY_ROWS(ValueGrad, VALUE_SIZE, place.head, place.first, OWN));
}
