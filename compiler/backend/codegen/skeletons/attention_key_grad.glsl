// dK = dS^T x Q and dV = P^T x dO, summed over the query heads that share the key head.
// own: K, V. other: Q, dO. sums: dK, dV.
#include "attention_place.glsl"
#ifdef STORES_SCORE_GRADS
#include "attention_score_grads.glsl"
#endif
Place place;
uint head;

vec4 loadOwn(uint which, uint row, uint vector) {
  return which == 0u ? loadKey(place.example, place.first + row, place.head, vector)
                     : loadValue(place.example, place.first + row, place.head, vector);
}

Piece loadOther(uint which, uint query, uint piece) {
  return which == 0u ? loadQuery(place.example, query, head, piece)
                     : loadOutputGrad(place.example, query, head, piece);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  if (which == 0u) storeKeyGrad(place.example, place.first + row, place.head, vector, value);
  else storeValueGrad(place.example, place.first + row, place.head, vector, value);
}

#include "attention_key_sums.glsl"

// Turns the i-th of K x Q^T and of V x dO^T into dS and P.
void weigh(uint i, uint query, uint key, float keep) {
  uint row = min(query, QUERIES - 1u);
  vec2 terms = loadRowTerms(place.example, head, row);
  float product = weights[0][i], score = scoreOf(product, place.example, head, query, key);
  float probability = probabilityOf(score, loadLogSum(place.example, head, row), terms.x);
  weights[0][i] = probability * (weights[1][i] * keep - terms.y) * scoreSlope(product);
  weights[1][i] = probability * keep;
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
  [[dont_unroll]] for (head = place.head * GROUP; head < (place.head + 1u) * GROUP; ++head) {
    startOthers(queries.x, queries.y);
    [[dont_unroll]] for (uint first = queries.x; first < queries.y; first += OTHER) {
      stageOthers(first, queries.y);
      EACH(which, 2u) multiply(which);
      if (dropout.threshold > 0u)
        EACH(i, COLUMNS) weigh(i, first + columnOf(i), key, keepFactor(dropout, head, first + columnOf(i), key));
      else
        EACH(i, COLUMNS) weigh(i, first + columnOf(i), key, 1.0);
      if (!isAllVisible(place.example, first, OTHER, place.first, OWN))
        EACH(i, COLUMNS) if (!isVisible(place.example, first + columnOf(i), key)) weights[0][i] = weights[1][i] = 0.0;
#ifdef STORES_SCORE_GRADS
      EACH(i, COLUMNS) if (hasScoreGrad(first + columnOf(i), key))
        storeScoreGrad(placeOfScoreGrad(place.example, head, first + columnOf(i), key), weights[0][i]);
#endif
      EACH(which, 2u) accumulate(which, which, which);
    }
  }
  storeSums(0u, SCALE, KEYS - place.first);
  storeSums(1u, 1.0, KEYS - place.first);
  roundFinishedRows(place);
}
