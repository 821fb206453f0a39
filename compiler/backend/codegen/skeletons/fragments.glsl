// A right operand of [K, N] in fragments: the matrices of one strip of MMA_N columns follow each other down K. Zeros
// fill the last ones.
//
// Where a thread holds exactly one pack of a matrix, a matrix is the packs of the subgroup's threads. That assumes only
// that a matrix type keeps its layout from one shader to the next. Elsewhere it is its columns, one after the other.
#include "operand_words.glsl"

const uint FRAGMENT_K = SLICE / ROUNDS, FRAGMENT_WORDS = 4u * FRAGMENT_K * MMA_N / PACK;
// In halves of a pack, since a column may be that short.
const uint FRAGMENT_PITCH = 2u * FRAGMENT_K / PACK;
const uint FRAGMENTS_DOWN = CEIL_DIV(K, FRAGMENT_K), FRAGMENTS_ACROSS = CEIL_DIV(N, MMA_N);
#define HOLDS_ONE_PACK(matrix) (uint(matrix.length()) == PACK && FRAGMENT_WORDS == 4u * SUBGROUP)

uvec2 addressOfFragment(uint batch, uint across, uint down) {
  return advance(FRAGMENTS, (batch * FRAGMENTS_ACROSS + across) * FRAGMENTS_DOWN + down, 4u * FRAGMENT_WORDS);
}
