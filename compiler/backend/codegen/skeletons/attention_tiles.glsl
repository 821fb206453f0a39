// The tile arithmetic under attention_forward, attention_query_grad and attention_key_grad, in two implementations.
// There are two of each of these, told apart by `which`:
//
//   own[OWN][HEAD]        the workgroup's rows, held throughout       fetchOwn
//   other[OTHER][HEAD]    the tile that it is passing                 startOthers, stageOthers
//   weights[OWN][OTHER]   own x other^T, for the skeleton to change   multiply
//   sums[OWN][HEAD]       += weights x other                          accumulate, rescale, storeSums
//
// ROW_LANES neighbouring threads share the row ownRow(). Each holds COLUMNS of its weights, at columnOf(i).
// The skeleton says which tensors these are. A Piece is a vector, or a pack where matrices multiply it.
vec4 loadOwn(uint which, uint row, uint vector);
Piece loadOther(uint which, uint row, uint piece);
void storeOwn(uint which, uint row, uint vector, vec4 value);
// With PARTIAL_SUMS: the sums of the SUMMED_ROWS rows that `row` is among.
void storeOwnSums(uint which, uint row, uint vector, vec4 value);

const uint COLUMNS = OTHER / ROW_LANES;
float weights[2][COLUMNS];

// Threads beyond those that the rows need repeat the work of others.
uint ownRow() { return THREADS == OWN * ROW_LANES ? THREAD_INDEX / ROW_LANES : THREAD_INDEX / ROW_LANES % OWN; }
uint rowLane() { return THREAD_INDEX % ROW_LANES; }

float rowSum(float value) {
  [[unroll]] for (uint apart = 1u; apart < ROW_LANES; apart *= 2u) value += subgroupShuffleXor(value, apart);
  return value;
}

float rowMax(float value) {
  [[unroll]] for (uint apart = 1u; apart < ROW_LANES; apart *= 2u) value = max(value, subgroupShuffleXor(value, apart));
  return value;
}
