// What the two staged skeletons share whose workgroups own queries, and walk the keys and values.
#include "attention_staged.glsl"

DECLARE_TILE(key, QUERY_SIZE)
DECLARE_TILE(value, VALUE_SIZE)

// Starts to fetch the keys and values from `first` on, unless they lie past `end`.
#define FETCH_KEYS(place, first, end) \
  if (first < end) { \
    FETCH_TILE(key, Key, place.example, place.head / GROUP, first, KEYS) \
    FETCH_TILE(value, Value, place.example, place.head / GROUP, first, KEYS) \
  }

#define STAGE_KEYS() \
  barrier(); \
  STAGE_TILE(key) \
  STAGE_TILE(value) \
  barrier();

// Where a subgroup's scores lie among all.
#define AMONG_SCORES const in uint firstQuery, const in uint firstKey

float scoreAt(AT_ELEMENT, const in uint example, const in uint head, AMONG_SCORES) {
  return scoreOf(element, example, head, firstQuery + row, firstKey + column);
}

float inBandAt(AT_ELEMENT, const in uint example, AMONG_SCORES) {
  return isInBand(example, firstQuery + row, firstKey + column) ? element : -INFINITY;
}

float inRecordAt(AT_ELEMENT, const in uint example, AMONG_SCORES) {
  return isInRecord(example, firstQuery + row, firstKey + column) ? element : -INFINITY;
}

// From this key on, all of the subgroup's queries are within their records.
int latestFirstKey(Place place) { return firstKeyOf(place.example, FIRST_ROW(place) + ROWS - 1u); }

float droppedAt(AT_ELEMENT, DROPOUT_PARAMETERS, const in uint head, AMONG_SCORES) {
  return element * keepFactor(Dropout(key, threshold, gain), head, firstQuery + row, firstKey + column);
}

// Turns the products of queries and keys into scores, in place. Most tiles need none of the steps.
#define BIAS_AND_MASK(scores, place, firstKey, latestFirstKey) \
  if (!IS_PLAIN) coopMatPerElementNV(scores, scores, scoreAt, place.example, place.head, FIRST_ROW(place), firstKey); \
  if (!isAllInBand(place.example, FIRST_ROW(place), ROWS, firstKey, OTHER)) \
    coopMatPerElementNV(scores, scores, inBandAt, place.example, FIRST_ROW(place), firstKey); \
  if (HAS_FIRST_KEY && int(firstKey) < latestFirstKey) \
    coopMatPerElementNV(scores, scores, inRecordAt, place.example, FIRST_ROW(place), firstKey);

#define APPLY_DROPOUT(matrix, dropout, place, firstKey) \
  if (dropout.threshold > 0u) \
    coopMatPerElementNV(matrix, matrix, droppedAt, DROPOUT_ARGUMENTS(dropout), place.head, FIRST_ROW(place), firstKey);
