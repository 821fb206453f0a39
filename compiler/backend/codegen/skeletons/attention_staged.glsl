// What the three attention skeletons on VK_NV_cooperative_matrix2 share. A workgroup owns OWN rows of one head, and each
// subgroup keeps ROWS of them in registers from start to end. The other side's rows pass by in tiles of OTHER, so a
// subgroup's scores are [ROWS, OTHER]. A number for each row is a matrix that repeats it across the row, which the
// driver keeps in one register.
//
// GLSL has no generic functions, so whatever takes matrices of several sizes, or a choice of tensors, is a macro. A
// `tensor` is a name such as Query, for which the generator defines Query_ADDRESS, Query_OFFSET(example, head) and
// Query_PITCH. It has `length` rows of `size` elements for each example and head.
#define MATRIX_SCOPE gl_ScopeSubgroup
#include "tensor_addressing.glsl"
#include "attention_place.glsl"
#include "attention_staged_tiles.glsl"

#define Scores Sums(ROWS, OTHER)

// coopMatPerElementNV(result, matrix, f, more...) sets each element of `result` to f(row, column, element, more...).
// Functions named ...At are such an f, and these are their parameters.
#define AT_ELEMENT const in uint row, const in uint column, const in float element
// A Dropout, member by member, since some drivers crash on a struct among them.
#define DROPOUT_PARAMETERS const in uint key, const in uint threshold, const in float gain
#define DROPOUT_ARGUMENTS(dropout) dropout.key, dropout.threshold, dropout.gain

// Converting a matrix to bf16 may truncate, so it is rounded first. For the operands of the inner loop, Veltkamp's
// splitting keeps 8 bits of a number below 1e33 in half the instructions of nearestBF16.
float roundOperandAt(AT_ELEMENT) {
  precise float high = fma(element, -65536.0, element * 65537.0);
  return high;
}
float roundResultAt(AT_ELEMENT) { return nearestBF16(element); }

// The first of the subgroup's own rows.
#define FIRST_ROW(place) (place.first + gl_SubgroupID * ROWS)

// The arguments with which coopMatLoadTensorNV and coopMatStoreTensorNV reach those rows of a tensor.
#define OWN_ROWS(place, tensor, length, size) \
  AlignedBF16(tensor##_ADDRESS).at, tensor##_OFFSET(place.example, place.head), \
  sliceTensorLayoutNV(TENSOR(length % OWN != 0u, length, size, tensor##_PITCH), FIRST_ROW(place), ROWS, 0u, size)

#define STORE_OWN_ROWS(sums, place, tensor, length, size) { \
  Sums(ROWS, size) rounded = sums; \
  coopMatPerElementNV(rounded, rounded, roundResultAt); \
  coopMatStoreTensorNV(SumsOf(Operand, ROWS, size)(rounded), OWN_ROWS(place, tensor, length, size)); \
}

// Whether the mask leaves this subgroup anything of a tile that its workgroup walks.
bool isWithin(uint first, uvec2 range) { return OWN <= OTHER || (first >= range.x && first < range.y); }

float plus(const in float a, const in float b) { return a + b; }
float either(const in float a, const in float b) { return a; }

// Sets every element in a row of `to` to the row of `from`, combined by `function`. Their widths may differ.
#define REDUCE_ROWS(to, from, function) coopMatReduceNV(to, from, gl_CooperativeMatrixReduceRowNV, function)
// The same for a `from` that already holds one number for each row.
#define BROADCAST_ROWS(to, from) REDUCE_ROWS(to, from, either)
