#include "attention_scores.glsl"

// The workgroup's example, head, and the first of its OWN rows.
struct Place {
  uint example, head, first;
};

// Under a causal mask the last queries have the most work, so they start first.
Place placeAmongQueries() {
  const uint TILES = CEIL_DIV(QUERIES, OWN);
  uint pair = WORKGROUP_INDEX / TILES;
  return Place(pair / HEADS, pair % HEADS, (TILES - 1u - WORKGROUP_INDEX % TILES) * OWN);
}

Place placeAmongKeys() {
  const uint TILES = CEIL_DIV(KEYS, OWN);
  uint pair = WORKGROUP_INDEX / TILES;
  return Place(pair / KEY_HEADS, pair % KEY_HEADS, WORKGROUP_INDEX % TILES * OWN);
}
