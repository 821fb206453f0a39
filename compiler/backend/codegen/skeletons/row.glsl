// ROW_THREADS threads for each row. Those past the last row repeat it without storing, to take part in the barriers.
void main() {
  uint row = WORKGROUP_INDEX * (THREADS / ROW_THREADS) + THREAD_INDEX / ROW_THREADS;
  reduceRow(min(row, ROWS - 1u), THREAD_INDEX % ROW_THREADS, row < ROWS);
}
