// As row.glsl, but ROW_THREADS threads take the rows of one of the PARTS in turn, and sum down their columns meanwhile.
void main() {
  uint part = WORKGROUP_INDEX * (THREADS / ROW_THREADS) + THREAD_INDEX / ROW_THREADS;
  clearColumnSums();
  [[dont_unroll]] for (uint row = 0u; row < ROWS / PARTS; ++row)
    reduceRow(min(part, PARTS - 1u) * (ROWS / PARTS) + row, THREAD_INDEX % ROW_THREADS, part < PARTS);
  if (part < PARTS) storeColumnSums(part, THREAD_INDEX % ROW_THREADS);
}
