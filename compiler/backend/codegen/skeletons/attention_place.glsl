#include "attention_scores.glsl"

// The workgroup's example, head, and the first of its OWN rows.
struct Place {
  uint example, head, first;
};

// Under a causal mask, tiles differ in their work. The heaviest start first, so that the GPU ends on light ones. That
// holds within each BAND of heads, which stay in the cache together. A `weight` of zero is the lightest tile.
Place placeByWeight(uint heads, uint tiles, out uint weight) {
  uint fromEnd = (WORKGROUPS - 1u - WORKGROUP_INDEX) / PIECES, inBand = fromEnd % (BAND * tiles);
  uint start = fromEnd / (BAND * tiles) * BAND, size = min(BAND, BATCH * heads - start), pair = start + inBand % size;
  weight = inBand / size;
  return Place(pair / heads, pair % heads, 0u);
}

Place placeAmongQueries() {
  uint weight;
  Place place = placeByWeight(HEADS, CEIL_DIV(QUERIES, OWN), weight);
  return Place(place.example, place.head, weight * OWN);
}

Place placeAmongKeys() {
  uint weight;
  Place place = placeByWeight(KEY_HEADS, CEIL_DIV(KEYS, OWN), weight);
  return Place(place.example, place.head, (CEIL_DIV(KEYS, OWN) - 1u - weight) * OWN);
}

#ifdef ARRIVALS
#include "attention_rounding.glsl"
#else
#define roundFinishedRows(place)
#endif
