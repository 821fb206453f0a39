// attention_key_grad.glsl with the scores in registers. own: K, V. other: Q, dO. sums: dK, dV.
const bool OWNS_KEYS = true;
#include "attention_matrices_grad.glsl"

// The head of the queries that are on their way, and their numbers.
uint fetchedHead;
vec2 fetchedLogSum, fetchedRowTerms;

uvec4 loadOwn(uint which, uint row, uint pack) {
  return which == 0u ? loadKey(place.example, place.first + row, place.head, pack)
                     : loadValue(place.example, place.first + row, place.head, pack);
}

uvec4 loadOther(uint which, uint query, uint pack) {
  return which == 0u ? loadQuery(place.example, query, fetchedHead, pack)
                     : loadOutputGrad(place.example, query, fetchedHead, pack);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  if (which == 0u) storeKeyGrad(place.example, place.first + row, place.head, vector, value * SCALE);
  else storeValueGrad(place.example, place.first + row, place.head, vector, value);
}

#include "attention_key_sums.glsl"

// The heads that share the keys take turns on each tile of queries.
void fetchQueries(uint start, uint stepNumber) {
  uint first = start + stepNumber / GROUP * OTHER, query = min(first + gl_LocalInvocationIndex % OTHER, QUERIES - 1u);
  fetchedHead = place.head * GROUP + stepNumber % GROUP;
  fetchOthers(first);
  fetchedRowTerms = loadRowTerms(place.example, fetchedHead, query);
  if (!IS_PLAIN) fetchedLogSum = loadLogSum(place.example, fetchedHead, query);
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  place = placeAmongKeys();
  EACH(which, 2u) fetchOwn(which);
  uvec2 queries = queriesSeeing(place.example, place.first, OWN, OTHER);
  uint steps = queries.x < queries.y ? GROUP * CEIL_DIV(queries.y - queries.x, OTHER) : 0u;
  if (steps > 0u) fetchQueries(queries.x, 0u);
  dropout = dropoutOf(place.example);
  startCounting();
  EACH_OWN_ROW(row) setVisible(row, queriesSeeing(place.example, place.first + row, 1u, 1u));
  readOwn(0u);
  readOwn(1u);
  prepareVisits(KEYS);
  EACH(which, 2u) clearSums(which);

  [[dont_unroll]] for (uint done = 0u; done < steps; ++done) {
    barrier();
    stageOthers();
    if (gl_LocalInvocationIndex < OTHER) setTerms(gl_LocalInvocationIndex, fetchedLogSum, fetchedRowTerms);
    head = fetchedHead;
    barrier();
    if (done + 1u < steps) fetchQueries(queries.x, done + 1u);
    visitTile(queries.x + done / GROUP * OTHER);
  }
  barrier();
  storeSums(0u);
  storeSums(1u);
  roundFinishedRows(place);
}
