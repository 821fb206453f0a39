// What all matmul skeletons share. A is [M, K] and B is [N, K]; a DEPTH_MAJOR operand lies in memory as [K, M] or
// [K, N], and its load hook takes its coordinates in that order. If the product is TRANSPOSED, only the hooks of the
// result and of the groups know that: their rows are its columns.
struct Tile {
  uint batch, row, column;
  uint batchA, batchB, depthBegin, depthEnd;
};

#ifdef HAS_OWN_TILE_ORDER
Tile locateTile();
#else
// Tiles are numbered down bands of BAND rows, so that the workgroups in flight share operands in the cache.
Tile locateTile() {
  const uint DOWN = CEIL_DIV(M, TILE_M), ACROSS = CEIL_DIV(N, TILE_N);
  uint batch = WORKGROUP_INDEX / (DOWN * ACROSS), index = WORKGROUP_INDEX % (DOWN * ACROSS);
  uint top = index / (BAND * ACROSS) * BAND, inBand = index % (BAND * ACROSS);
  uint height = DOWN % BAND == 0u ? BAND : min(BAND, DOWN - top);
  uint row = (top + inBand % height) * TILE_M, column = inBand / height * TILE_N;
#ifdef TRANSPOSED
  uvec4 range = operandRangeOf(batch, column).yxzw;
#else
  uvec4 range = operandRangeOf(batch, row);
#endif
  return Tile(batch, row, column, range.x, range.y, range.z, range.w);
}
#endif

// Norm + projection: every tile finds the statistics of its rows, and the leftmost stores what else is kept of them.
void runRowPrologue(Tile tile) {
#ifdef ROW_PROLOGUE
  EACH(turn, CEIL_DIV(min(TILE_M, M) * ROW_THREADS, THREADS)) {
    uint row = tile.row + turn * (THREADS / ROW_THREADS) + THREAD_INDEX / ROW_THREADS;
    reduceRow(min(row, M - 1u), THREAD_INDEX % ROW_THREADS, row < M && tile.column == 0u);
  }
  barrier();
#endif
}
