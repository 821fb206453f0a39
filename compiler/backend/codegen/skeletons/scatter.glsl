// result[row] = base[row] combined with each update whose index is `row`, in order.
//
// A workgroup owns TILE_ROWS rows of the result, so no two write the same place. It reads all indices and marks those
// that name its rows in a bit mask. ROW_THREADS threads then walk each row's marks. The only atomics are integer ones.
const uint TILE_ROWS = THREADS / ROW_THREADS, SUMMARY_WORDS = CEIL_DIV(WORDS, 32u);
shared uint marks[TILE_ROWS * WORDS];
// A bit for each word of `marks` that is not zero.
shared uint summaries[TILE_ROWS * SUMMARY_WORDS];

void markUpdates(uint batch, uint firstRow, uint firstUpdate) {
  barrier();
  for (uint i = gl_LocalInvocationIndex; i < TILE_ROWS * WORDS; i += THREADS) marks[i] = 0u;
  for (uint i = gl_LocalInvocationIndex; i < TILE_ROWS * SUMMARY_WORDS; i += THREADS) summaries[i] = 0u;
  barrier();
  for (uint vector = gl_LocalInvocationIndex; vector < WORDS * 8u; vector += THREADS) {
    uvec4 rows = uvec4(loadIndices(batch, firstUpdate / 4u + vector)) - firstRow;
    EACH(lane, 4u) {
      uint update = 4u * vector + lane, word = update / 32u;
      if (rows[lane] >= TILE_ROWS || firstUpdate + update >= COUNT) continue;
      atomicOr(marks[rows[lane] * WORDS + word], 1u << update % 32u);
      atomicOr(summaries[rows[lane] * SUMMARY_WORDS + word / 32u], 1u << word % 32u);
    }
  }
  barrier();
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  uint batch = WORKGROUP_INDEX / (ROW_TILES * COLUMN_TILES), tileRow = gl_LocalInvocationIndex / ROW_THREADS;
  uint firstRow = WORKGROUP_INDEX / COLUMN_TILES % ROW_TILES * TILE_ROWS, row = firstRow + tileRow;
  uint firstVector =
      WORKGROUP_INDEX % COLUMN_TILES * ROW_THREADS * VECTORS_PER_THREAD + gl_LocalInvocationIndex % ROW_THREADS;

  Vector totals[VECTORS_PER_THREAD];
  EACH(i, VECTORS_PER_THREAD) totals[i] = loadBase(batch, row, firstVector + i * ROW_THREADS);
  for (uint firstUpdate = 0u; firstUpdate < COUNT; firstUpdate += WORDS * 32u) {
    markUpdates(batch, firstRow, firstUpdate);
    for (uint summary = 0u; summary < SUMMARY_WORDS; ++summary)
      for (uint words = summaries[tileRow * SUMMARY_WORDS + summary]; words != 0u; words &= words - 1u) {
        uint word = summary * 32u + findLSB(words);
        for (uint bits = marks[tileRow * WORDS + word]; bits != 0u; bits &= bits - 1u) {
          uint update = firstUpdate + word * 32u + findLSB(bits);
          EACH(i, VECTORS_PER_THREAD)
            totals[i] = combine(totals[i], loadUpdate(batch, update, firstVector + i * ROW_THREADS));
        }
      }
  }
  EACH(i, VECTORS_PER_THREAD) storeResult(batch, row, firstVector + i * ROW_THREADS, totals[i]);
}
