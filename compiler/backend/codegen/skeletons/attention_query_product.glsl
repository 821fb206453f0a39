// dQ = dS x K, from the dS that attention_key_grad has stored. It is matmul_subgroup.glsl on a tile of one head's
// queries, whose sum runs over the keys that they see.
const uint OWN = TILE_M, PIECES = CEIL_DIV(QUERY_SIZE, TILE_N), K = KEYS;
const bool A_DEPTH_MAJOR = true, B_DEPTH_MAJOR = true;
#include "attention_place.glsl"
#include "attention_score_grads.glsl"
Place place;
// A thread loads the same pack of queries for every key. These are the keys that any of them sees.
uvec2 keysOfPack;

uvec4 loadA(uint batch, uint key, uint pack) {
  if (key < keysOfPack.x || key >= keysOfPack.y) return uvec4(0);
  return SCORE_GRAD_PACKS[placeOfScoreGrad(place.example, place.head, 8u * pack, 0u) / 8u + key * (BLOCK_QUERIES / 8u)];
}
uvec4 loadB(uint batch, uint key, uint pack) { return loadClampedKey(place.example, key, place.head / GROUP, pack); }
#define loadClampedA loadA
#define loadClampedB loadB

void storeResult(uint batch, uint query, uint vector, vec4 value) {
  storeQueryGrad(place.example, query, place.head, vector, value * SCALE);
}

#define STORE_PARTIAL_SUMS(batch, part, vector, partialSums) \
  storeQueryGradSums(place.example, part, place.head, vector, partialSums[0]);

#define AFTER_TILE roundFinishedRows(place)
#define HAS_OWN_TILE_ORDER
#include "matmul_subgroup.glsl"

Tile locateTile() {
  place = placeAmongQueries();
  uint query = place.first + threadIndex() % ACROSS_A * 8u;
  keysOfPack = query < QUERIES ? keysSeenBy(place.example, query, 8u, 1u) : uvec2(0);
  uvec2 keys = keysSeenBy(place.example, place.first, OWN, TILE_K);
  return Tile(0u, place.first, WORKGROUP_INDEX % PIECES * TILE_N, 0u, 0u, keys.x, keys.y);
}
