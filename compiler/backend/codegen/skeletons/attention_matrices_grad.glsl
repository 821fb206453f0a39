// What the two backward skeletons on attention_matrices.glsl share. Both turn Q x K^T and dO x V^T into dS and P, where
// dS = P (dP - delta). With OWNS_KEYS, those are transposed.
#include "attention_matrices.glsl"
uint head;

// The numbers of each query that the workgroup owns, or of those in the staged tile.
const uint TERMS = OWNS_KEYS ? OTHER : OWN;
shared vec4 shifts[TERMS / 4u], deltas[TERMS / 4u], tops[TERMS / 4u], logTotals[TERMS / 4u];

void setTerms(uint query, vec2 logSum, vec2 rowTerms) {
  deltas[query / 4u][query % 4u] = rowTerms.y;
  if (IS_PLAIN) shifts[query / 4u][query % 4u] = rowTerms.x - log2(OPERAND_GAIN);
  if (!IS_PLAIN) tops[query / 4u][query % 4u] = logSum.x;
  if (!IS_PLAIN) logTotals[query / 4u][query % 4u] = logSum.y - log(OPERAND_GAIN);
}

#define LOAD_TERM(matrix, array) { \
  if (OWNS_KEYS) REPEAT_DOWN_COLUMNS(matrix, array, offset + n / DOWN * MMA_N); \
  else REPEAT_ACROSS_ROWS(matrix, array, topOf(n)); \
}

void weigh(uint first, uint offset, uint columns, bool drops) {
  EACH_MATRIX(n, columns) {
    SumMatrix shift, delta, top, logTotal;
    LOAD_TERM(delta, deltas)
    if (IS_PLAIN) LOAD_TERM(shift, shifts)
    if (!IS_PLAIN) LOAD_TERM(top, tops)
    if (!IS_PLAIN) LOAD_TERM(logTotal, logTotals)
    EACH_ELEMENT(e) {
      uint ownRow = place.first + rowOf(n, e), otherRow = first + offset + columnOf(n, e);
      uint query = OWNS_KEYS ? otherRow : ownRow, key = OWNS_KEYS ? ownRow : otherRow;
      float product = weights[0][n][e], keep = drops ? keepFactor(dropout, head, query, key) : 1.0;
      float score = scoreOf(product, place.example, head, query, key);
      float probability = probabilityOf(score, vec2(top[e], logTotal[e]), shift[e]);
      weights[0][n][e] = probability * (weights[1][n][e] * keep - delta[e]) * scoreSlope(product);
      weights[1][n][e] = probability * keep;
    }
  }
}

#ifdef STORES_SCORE_GRADS
#include "attention_score_grads.glsl"

// The last product's factors are dS.
void storeScoreGrads(uint firstQuery, uint columns) {
  EACH(n, DOWN * columns / MMA_K) {
    uint query = firstQuery + n / DOWN * MMA_K, key = place.first + topOf(n);
    if ((QUERIES % OTHER == 0u && KEYS % OWN == 0u || hasScoreGrad(query, key)) && firstSummed(0u) == 0u)
      coopMatStore(factors[n], SCORE_GRAD_PACKS, placeOfScoreGrad(place.example, head, query, key) / 8u,
                   BLOCK_QUERIES / 8u, ROW_MAJOR);
  }
}
#endif

void visit(uint first, uint offset, uint columns, bool isInterior) {
  multiply(0u, offset, columns);
  multiply(1u, offset, columns);
  if (!IS_PLAIN || !isInterior) loadCoordinates();
  if (!isInterior && dropout.threshold > 0u) weigh(first, offset, columns, true);
  else weigh(first, offset, columns, false);
  if (OWNS_KEYS) {
    if (!isInterior) mask(1u, first + offset, 0.0);
    accumulate(1u, offset, columns, isInterior);
  }
  if (!isInterior) mask(0u, first + offset, 0.0);
  accumulate(0u, offset, columns, isInterior);
#ifdef STORES_SCORE_GRADS
  storeScoreGrads(first + offset, columns);
#endif
}
