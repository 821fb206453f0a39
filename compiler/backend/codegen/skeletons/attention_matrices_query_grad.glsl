// attention_query_grad.glsl with the scores in registers. own: Q, dO, and O for delta. other: K, V. sums: dQ.
const bool OWNS_KEYS = false;
#include "attention_matrices_grad.glsl"

uvec4 loadOwn(uint which, uint row, uint pack) {
  return which == 0u   ? loadQuery(place.example, place.first + row, head, pack)
         : which == 1u ? loadOutputGrad(place.example, place.first + row, head, pack)
                       : loadOutput(place.example, place.first + row, head, pack);
}

uvec4 loadOther(uint which, uint key, uint pack) {
  return which == 0u ? loadKey(place.example, key, head / GROUP, pack) : loadValue(place.example, key, head / GROUP, pack);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  storeQueryGrad(place.example, place.first + row, head, vector, value * SCALE);
}

#include "attention_query_sums.glsl"

// delta = sum(dO * O) is the diagonal of dO x O^T. A matrix may have more columns than rows.
void findDeltas() {
  SumMatrix products[DOWN];
  stageOwn(2u);
  EACH(i, DOWN) {
    products[i] = SumMatrix(0.0);
    EACH(k, VALUE_WIDTH / MMA_K) {
      RightMatrix outputs;
      uint row = topOf(i) / MMA_N * MMA_N;
      coopMatLoad(outputs, staged, row * pitchOf(1u) + k * MMA_K / 8u, pitchOf(1u), COLUMN_MAJOR);
      products[i] = coopMatMulAdd(own[1][k * DOWN + i], outputs, products[i]);
    }
  }
  barrier();
  STORE_IN_STRIPS(products)
  EACH_OWN_ROW(row) {
    vec2 logSum = loadLogSum(place.example, head, min(place.first + row, QUERIES - 1u));
    vec2 rowTerms = vec2(shiftOf(logSum), uintBitsToFloat(staged[stripOf(row) + row % MMA_N / 4u][row % 4u]));
    setTerms(row, logSum, rowTerms);
    if (place.first + row < QUERIES && firstSummed(0u) == 0u)
      storeRowTerms(place.example, head, place.first + row, rowTerms);
  }
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  place = placeAmongQueries();
  head = place.head;
  EACH(which, 3u) fetchOwn(which);
  uvec2 keys = keysSeenBy(place.example, place.first, OWN, OTHER);
  dropout = dropoutOf(place.example);
  startCounting();
  EACH_OWN_ROW(row) setVisible(row, keysSeenBy(place.example, place.first + row, 1u, 1u));
  readOwn(0u);
  readOwn(1u);
  if (keys.x < keys.y) fetchOthers(keys.x);
  findDeltas();
  prepareVisits(QUERIES);
  clearSums(0u);

  VISIT_KEYS(keys)
  barrier();
  storeSums(0u);
}
