// What the three attention skeletons on VK_NV_cooperative_matrix2 share. A subgroup keeps ROWS of the workgroup's OWN
// rows in registers from start to end, so a tile of scores is [ROWS, OTHER]. A number for each row is a matrix that
// repeats it across the row, which the driver keeps in one register.
#define MATRIX_SCOPE gl_ScopeSubgroup
#include "tensor_addressing.glsl"
#include "attention_place.glsl"

#define Scores Sums(ROWS, OTHER)
#define ELEMENT const in uint row, const in uint column, const in float element
// Some drivers crash on a struct among the arguments of a per-element function.
#define DROPOUT const in uint key, const in uint threshold, const in float gain
#define MEMBERS(dropout) dropout.key, dropout.threshold, dropout.gain

// Goes before a matrix is converted to operands. Veltkamp's splitting keeps 8 bits of a number below 1e33 in half the
// instructions of nearestBF16.
float splitAt(ELEMENT) {
  precise float high = fma(element, -65536.0, element * 65537.0);
  return high;
}
#define ROUND(sums) coopMatPerElementNV(sums, sums, splitAt)
float nearestAt(ELEMENT) { return nearestBF16(element); }

// The subgroup's rows of one head of a tensor with `length` rows of `size` elements.
#define FIRST_ROW (place.first + gl_SubgroupID * ROWS)
#define OWN_ROWS(name, length, size) \
  AlignedBF16(name##_ADDRESS).at, name##_OFFSET(place.example, place.head), \
  sliceTensorLayoutNV(TENSOR(length % OWN != 0u, length, size, name##_PITCH), FIRST_ROW, ROWS, 0u, size)

#define STORE_ROWS(sums, name, length, size) { \
  Sums(ROWS, size) rounded = sums; \
  coopMatPerElementNV(rounded, rounded, nearestAt); \
  coopMatStoreTensorNV(SumsOf(Operand, ROWS, size)(rounded), OWN_ROWS(name, length, size)); \
}

// The other side's tiles pass through shared memory, and the next are fetched into registers meanwhile. A row has one
// octet more than it needs, against bank conflicts.
#define STAGED(tile, size) \
  const uint tile##Across = size / 8u, tile##Turns = CEIL_DIV(OTHER * tile##Across, THREADS); \
  shared uvec4 tile##Staged[OTHER * (tile##Across + 1u)]; \
  uvec4 tile##Next[tile##Turns];
#define FOR_OCTETS(tile, statement) EACH(turn, tile##Turns) { \
  uint at = turn * THREADS + THREAD_INDEX % THREADS, row = at / tile##Across, octet = at % tile##Across; \
  if ((turn + 1u) * THREADS <= OTHER * tile##Across || row < OTHER) statement; \
}
// Rows past the end repeat the last one, and are masked.
#define FETCH(tile, name, head, length, first) FOR_OCTETS(tile, tile##Next[turn] = U32x4In(name##_ADDRESS).at[ \
    name##_OFFSET(place.example, head) / 8u + (length % OTHER == 0u ? first + row : min(first + row, length - 1u)) * \
    (name##_PITCH / 8u) + octet])
#define STAGE(tile) FOR_OCTETS(tile, tile##Staged[row * (tile##Across + 1u) + octet] = tile##Next[turn])
#define READ_ROWS(matrix, tile) coopMatLoad(matrix, tile##Staged, 0u, tile##Across + 1u, gl_CooperativeMatrixLayoutRowMajor)
#define READ_COLUMNS(matrix, tile) coopMatLoad(matrix, tile##Staged, 0u, tile##Across + 1u, gl_CooperativeMatrixLayoutColumnMajor)

// Whether the mask leaves this subgroup anything of a tile that its workgroup walks.
bool isWithin(uint first, uvec2 range) { return OWN <= OTHER || (first >= range.x && first < range.y); }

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
  if (!IS_PLAIN) coopMatPerElementNV(scores, scores, scoreAt, place.example, place.head, FIRST_ROW, firstKey); \
  if (!isAllVisible(FIRST_ROW, ROWS, firstKey, OTHER)) coopMatPerElementNV(scores, scores, maskedAt, FIRST_ROW, firstKey);

#define FETCH_KEYS(first) if (first < range.y) { \
  FETCH(key, Key, place.head / GROUP, KEYS, first) \
  FETCH(value, Value, place.head / GROUP, KEYS, first) \
}
#define STAGE_KEYS \
  barrier(); \
  STAGE(key) \
  STAGE(value) \
  barrier();

// Declares `place`, `range`, `ownRange` and `dropout`, and starts to fetch the first keys.
#define START_AMONG_QUERIES \
  if (WORKGROUP_INDEX >= WORKGROUPS) return; \
  Place place = placeAmongQueries(); \
  uvec2 range = keysSeenBy(place.first, OWN, OTHER), ownRange = keysSeenBy(FIRST_ROW, ROWS, OTHER); \
  FETCH_KEYS(range.x) \
  Dropout dropout = dropoutOf(place.example);
