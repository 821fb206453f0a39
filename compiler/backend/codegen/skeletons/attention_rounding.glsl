// A row's scale needs all its heads, which are in different workgroups. Each counts itself in once it has stored its
// tile. The last one reads the rows back and rounds them, so none waits, and their order does not show in the result.

// After a scalar, NVIDIA would leave the arrays that matrices load from unaligned.
shared uvec4 earlierArrivals;

void barrierForOtherWorkgroups() {
  controlBarrier(gl_ScopeWorkgroup, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared,
                 gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable | gl_SemanticsMakeVisible);
}

void roundFinishedRows(Place place) {
  uint counter = place.example * CEIL_DIV(QUERIES, ROWS_OF_COUNTER) + place.first / ROWS_OF_COUNTER;
  barrierForOtherWorkgroups();
  if (THREAD_INDEX == 0u)
    earlierArrivals.x =
        atomicAdd(ARRIVALS[counter], 1u, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
  barrierForOtherWorkgroups();
  if (earlierArrivals.x + 1u < WORKGROUPS / (BATCH * CEIL_DIV(QUERIES, OWN))) return;

  uint end = min(place.first + OWN, QUERIES);
  [[dont_unroll]] for (uint first = place.first; first < end; first += THREADS / ROW_THREADS) {
    uint row = first + THREAD_INDEX / ROW_THREADS;
    reduceRow(place.example * QUERIES + min(row, end - 1u), THREAD_INDEX % ROW_THREADS, row < end);
  }
}
