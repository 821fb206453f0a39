// attention_forward.glsl with the scores in registers. own: Q. other: K, V. sums: the output.
//
// A weight is exp(score - top), and any `top` near the row's maximum will do. Finding the maximum takes the threads of a
// row together, so the top rises only when a score exceeds it by more than SLACK. That is rare after the first tile.
#include "attention_matrices.glsl"

// The largest weight, about 250, still fits f16.
const float SLACK = 5.5 / SCORE_UNIT;
shared vec4 tops[OWN / 4u], rowFactors[OWN / 4u];
// Each element has the peak or the total of some of its row's columns.
SumMatrix peaks[DOWN], totals[DOWN], top[DOWN];

uvec4 loadOwn(uint which, uint row, uint pack) { return loadQuery(place.example, place.first + row, place.head, pack); }

uvec4 loadOther(uint which, uint key, uint pack) {
  return which == 0u ? loadKey(place.example, key, place.head / GROUP, pack)
                     : loadValue(place.example, key, place.head / GROUP, pack);
}

void storeOwn(uint which, uint row, uint vector, vec4 value) {
  storeOutput(place.example, place.first + row, place.head, vector, value * rowFactors[row / 4u][row % 4u]);
}

void loadTops() { EACH(i, DOWN) REPEAT_ACROSS_ROWS(top[i], tops, topOf(i)); }

void raiseTops() {
  STORE_IN_STRIPS(peaks)
  EACH_OWN_ROW(row) {
    vec4 peak = vec4(tops[row / 4u][row % 4u]);
    EACH(vector, MMA_N / 4u) peak = max(peak, vectorInStrip(row, vector));
    tops[row / 4u][row % 4u] = max(max(peak.x, peak.y), max(peak.z, peak.w));
  }
  syncSubgroup();
}

bool exceedsTops(uint columns) {
  EACH(i, DOWN) peaks[i] = weights[0][i];
  EACH_MATRIX(n, columns) EACH_ELEMENT(e) peaks[n % DOWN][e] = max(peaks[n % DOWN][e], weights[0][n][e]);
  uint exceeds = 0u;
  EACH(i, DOWN) EACH_ELEMENT(e) exceeds |= uint(peaks[i][e] > top[i][e] + SLACK);
  return subgroupAny(exceeds != 0u);
}

// What has been summed so far shrinks to match.
void followTops() {
  SumMatrix corrections[DOWN];
  EACH(i, DOWN) corrections[i] = top[i];
  loadTops();
  EACH(i, DOWN) {
    EACH_ELEMENT(e) corrections[i][e] = correctionOf(corrections[i][e], top[i][e]);
    totals[i] = totals[i] * corrections[i];
  }
  EACH_MATRIX(n, PIECE_OF(VALUE_WIDTH)) sums[1][n] = sums[1][n] * corrections[n % DOWN];
}

void visit(uint first, uint offset, uint columns, bool isInterior) {
  first += offset;
  multiply(0u, offset, columns);
  if (!IS_PLAIN || !isInterior) loadCoordinates();
  if (!IS_PLAIN) EACH_MATRIX(n, columns) EACH_ELEMENT(e)
    weights[0][n][e] =
        scoreOf(weights[0][n][e], place.example, place.head, place.first + rowOf(n, e), first + columnOf(n, e));
  if (!isInterior) mask(0u, first, -INFINITY);
  loadTops();
  if (exceedsTops(columns)) {
    raiseTops();
    followTops();
  }
  EACH_MATRIX(n, columns) {
    EACH_ELEMENT(e) weights[1][n][e] = weightOf(weights[0][n][e], top[n % DOWN][e], OPERAND_GAIN);
    totals[n % DOWN] = totals[n % DOWN] + weights[1][n];
  }
  if (!isInterior && dropout.threshold > 0u) EACH_MATRIX(n, columns) EACH_ELEMENT(e)
    if (!isKept(dropout, place.head, place.first + rowOf(n, e), first + columnOf(n, e))) weights[1][n][e] = 0.0;
  accumulate(1u, offset, columns, isInterior);
}

void finishRows() {
  STORE_IN_STRIPS(totals)
  EACH_OWN_ROW(row) {
    float total = 0.0;
    EACH(vector, MMA_N / 4u) total += dot(vectorInStrip(row, vector), vec4(1));
    total /= OPERAND_GAIN;
    rowFactors[row / 4u][row % 4u] = dropout.gain * inverseOrZero(total);
    if (place.first + row < QUERIES && firstSummed(1u) == 0u)
      storeLogSum(place.example, place.head, place.first + row, logSumOf(tops[row / 4u][row % 4u], total));
  }
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  place = placeAmongQueries();
  fetchOwn(0u);
  uvec2 keys = keysSeenBy(place.example, place.first, OWN, OTHER);
  if (keys.x < keys.y) fetchOthers(keys.x);
  dropout = dropoutOf(place.example);
  startCounting();
  EACH_OWN_ROW(row) {
    setVisible(row, keysSeenBy(place.example, place.first + row, 1u, 1u));
    tops[row / 4u][row % 4u] = SCORE_FLOOR;
  }
  readOwn(0u);
  prepareVisits(QUERIES);
  clearSums(1u);
  EACH(i, DOWN) totals[i] = SumMatrix(0.0);

  VISIT_KEYS(keys)
  barrier();
  finishRows();
  barrier();
  storeSums(1u);
  roundFinishedRows(place);
}
