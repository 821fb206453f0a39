// What the hook reduceRow(row, thread, stores) leaves in shared memory when it runs before a product.
#define ROW_IN_TILE(row) ((row) % TILE_M)

// Each reduction has an array with a number for each row of the tile, from which loadA computes the left operand.
#define KEEP_STATISTIC(array, total) if (thread == 0u) array[ROW_IN_TILE(row)] = total

// Few and short rows are kept whole, as finished operands, and loadA only reads them back.
#ifdef KEPT_ROWS
shared uvec2 keptVectors[KEPT_ROWS][K / 4u];
#define KEEP_VECTOR(nthVector, vector) keptVectors[ROW_IN_TILE(row)][nthVector] = packOperands(vector)

uvec4 loadA(uint batch, uint row, uint nthPack) {
  uint kept = ROW_IN_TILE(min(row, M - 1u));
  if (K % TILE_K != 0u && nthPack >= K / 8u) return uvec4(0);
  return uvec4(keptVectors[kept][2u * nthPack], keptVectors[kept][2u * nthPack + 1u]);
}
#define loadClampedA loadA
#endif
