// dK = dS^T x Q and dV = P^T x dO, summed over the query heads that share the key head.
// own: K, V. other: Q, dO. sums: dK, dV.
#include "attention_place.glsl"
Place place;
uint head;

vec4 loadOwn(uint which, uint row, uint vector) {
  return which == 0u ? loadKey(place.example, place.first + row, place.head, vector)
                     : loadValue(place.example, place.first + row, place.head, vector);
}

vec4 loadOther(uint which, uint query, uint vector) {
  return which == 0u ? loadQuery(place.example, query, head, vector)
                     : loadOutputGrad(place.example, query, head, vector);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  if (which == 0u) storeKeyGrad(place.example, place.first + row, place.head, vector, value);
  else storeValueGrad(place.example, place.first + row, place.head, vector, value);
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  place = placeAmongKeys();
  Dropout dropout = dropoutOf(place.example);
  uint key = place.first + ownRow();
  EACH(which, 2u) {
    fetchOwn(which);
    clearSums(which);
  }

  uvec2 queries = queriesSeeing(place.example, place.first, OWN, OTHER);
  [[dont_unroll]] for (head = place.head * GROUP; head < (place.head + 1u) * GROUP; ++head)
    [[dont_unroll]] for (uint first = queries.x; first < queries.y; first += OTHER) {
      stageOthers(first);
      EACH(which, 2u) multiply(which);
      EACH(i, COLUMNS) {
        uint query = first + columnOf(i), row = min(query, QUERIES - 1u);
        vec2 terms = loadRowTerms(place.example, head, row);
        float product = weights[0][i], score = scoreOf(product, place.example, head, query, key);
        float probability =
            isVisible(place.example, query, key)
                ? probabilityOf(score, loadLogSum(place.example, head, row), terms.x) : 0.0;
        float keep = dropout.threshold > 0u ? keepFactor(dropout, head, query, key) : 1.0;
        weights[0][i] = probability * (weights[1][i] * keep - terms.y) * scoreSlope(product);
        weights[1][i] = probability * keep;
      }
      EACH(which, 2u) accumulate(which, which, which);
    }
  storeSums(0u, SCALE);
  storeSums(1u, 1.0);
}
