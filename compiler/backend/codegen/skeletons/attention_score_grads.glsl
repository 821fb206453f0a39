// Where dS lies between attention_key_grad and attention_query_product, in 16 bits. Each head has blocks of
// BLOCK_QUERIES queries with a row for each key, so that both kernels move whole cache lines.
//
// Only what the mask's edges enclose is written: at least every pack in which a query sees its key.
const uint QUERY_BLOCKS = CEIL_DIV(QUERIES, BLOCK_QUERIES);

bool hasScoreGrad(uint query, uint key) { return query < QUERY_BLOCKS * BLOCK_QUERIES && key < PADDED_KEYS; }

uint placeOfScoreGrad(uint example, uint head, uint query, uint key) {
  uint block = (example * HEADS + head) * QUERY_BLOCKS + query / BLOCK_QUERIES;
  return (block * PADDED_KEYS + key) * BLOCK_QUERIES + query % BLOCK_QUERIES;
}
