// What the three attention skeletons on VK_NV_cooperative_matrix2 share. A tile of scores is [OWN, OTHER]. A number for
// each row is a matrix that repeats it across the row, which the driver keeps in one register.
#include "tensor_addressing.glsl"
#include "attention_place.glsl"

#define Scores Sums(OWN, OTHER)
#define ELEMENT const in uint row, const in uint column, const in float element
// Some drivers crash on a struct among the arguments of a per-element function.
#define DROPOUT const in uint key, const in uint threshold, const in float gain
#define MEMBERS(dropout) dropout.key, dropout.threshold, dropout.gain

// `count` rows of one head of a tensor with `length` rows of `size` elements.
#define ROWS_OF(name, example, head, length, size, first, count) \
  name##_TENSOR, name##_OFFSET(example, head), \
  sliceTensorLayoutNV(TENSOR(length % count != 0u, length, size, name##_PITCH), first, count, 0u, size)
#define QUERY_ROWS(name, size, head, first, count) ROWS_OF(name, place.example, head, QUERIES, size, first, count)
#define KEY_ROWS(name, size, head, first, count) ROWS_OF(name, place.example, head, KEYS, size, first, count)

float plus(const in float a, const in float b) { return a + b; }
float either(const in float a, const in float b) { return a; }

// Repeats each row's number across a matrix of another width.
#define SPREAD(to, from) coopMatReduceNV(to, from, gl_CooperativeMatrixReduceRowNV, either)

// For tiles whose rows are queries.
float scoreAt(ELEMENT, const in uint example, const in uint head, const in uint firstQuery, const in uint firstKey) {
  return scoreOf(element, example, head, firstQuery + row, firstKey + column);
}

float maskedAt(ELEMENT, const in uint firstQuery, const in uint firstKey) {
  return isVisible(firstQuery + row, firstKey + column) ? element : -INFINITY;
}

float droppedAt(ELEMENT, DROPOUT, const in uint head, const in uint firstQuery, const in uint firstKey) {
  return element * keepFactor(Dropout(key, threshold, gain), head, firstQuery + row, firstKey + column);
}

#define FINISH_SCORES(scores, firstKey) \
  if (!IS_PLAIN) coopMatPerElementNV(scores, scores, scoreAt, place.example, place.head, place.first, firstKey); \
  if (!isAllVisible(place.first, OWN, firstKey, OTHER)) coopMatPerElementNV(scores, scores, maskedAt, place.first, firstKey);
