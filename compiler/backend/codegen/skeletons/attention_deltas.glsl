// delta = sum(dO * O) for each query and head, where no attention_query_grad runs first and finds it.
#include "attention_scores.glsl"

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  const uint ROWS = BATCH * QUERIES * HEADS;
  uint row = WORKGROUP_INDEX * (THREADS / ROW_LANES) + THREAD_INDEX / ROW_LANES, lane = THREAD_INDEX % ROW_LANES;
  uint safeRow = min(row, ROWS - 1u);
  uint example = safeRow / (QUERIES * HEADS), query = safeRow / HEADS % QUERIES, head = safeRow % HEADS;
  vec2 logSum = loadLogSum(example, head, query);
  float delta = 0.0;
  EACH(turn, CEIL_DIV(VALUE_SIZE, 4u * ROW_LANES)) {
    uint vector = turn * ROW_LANES + lane;
    delta += dot(loadOutputGrad(example, query, head, vector), loadOutput(example, query, head, vector));
  }
  [[unroll]] for (uint apart = 1u; apart < ROW_LANES; apart *= 2u) delta += subgroupShuffleXor(delta, apart);
  if (lane == 0u && row < ROWS) storeRowTerms(example, head, query, vec2(shiftOf(logSum), delta));
}
