// hlx.quantize_columns of [K, COLUMNS]. Two neighbouring threads each hold eight rows of four columns, and together
// write a pack for each column. THREADS_DOWN threads share the columns, and a workgroup takes one of PARTS of the rows.
//
// The first dispatch, FINDS_PEAKS, stores each part's largest magnitudes. The second takes the largest of those, and
// reads its rows again to round them.
#include "quantize.glsl"

const uint THREADS_ACROSS = THREADS / THREADS_DOWN, VECTORS = CEIL_DIV(COLUMNS, 4u);
const uint PACKS = K / 16u, PACKS_OF_PART = CEIL_DIV(PACKS, PARTS);
shared uvec4 threadPeaks[THREADS_DOWN][THREADS_ACROSS];
vec4 rows[8];

uint across() { return THREAD_INDEX / 2u % THREADS_ACROSS; }
uint down() { return THREAD_INDEX / (2u * THREADS_ACROSS) * 2u + THREAD_INDEX % 2u; }

// Does three of the rotation's four rounds. The last takes sums and differences of a pack's two halves.
void loadHalfRotated(uint halfPack, uint nthVector) {
  EACH(i, 8u) rows[i] = loadInput(8u * halfPack + i, min(nthVector, VECTORS - 1u));
  EACH(level, 3u) EACH(i, 8u) if ((i & 1u << level) == 0u) {
    vec4 upper = rows[i], lower = rows[i | 1u << level];
    rows[i] = upper + lower;
    rows[i | 1u << level] = upper - lower;
  }
}

// The bits of a magnitude have its order, with NaN on top, and their maximum is one instruction.
vec4 largestDownColumns(uvec4 bits) {
  threadPeaks[down()][across()] = bits;
  barrier();
  [[dont_unroll]] for (uint other = 0u; other < THREADS_DOWN; other += 4u)
    EACH(i, 4u) bits = max(bits, threadPeaks[other + i][across()]);
  return uintBitsToFloat(bits);
}

uint packColumn(uint firstRow, uint lane, float factor) {
  return packI8(factor * vec4(rows[firstRow][lane], rows[firstRow + 1u][lane], rows[firstRow + 2u][lane],
                              rows[firstRow + 3u][lane]));
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  const uint STRIPS = CEIL_DIV(VECTORS, THREADS_ACROSS);
  uint part = WORKGROUP_INDEX / STRIPS, nthVector = WORKGROUP_INDEX % STRIPS * THREADS_ACROSS + across();

#ifdef FINDS_PEAKS
  // The larger of |a + b| and |a - b| is |a| + |b|, so a thread takes whole packs and needs nothing of its neighbour.
  // All take as many turns, since a pack that is read twice changes no peak.
  uvec4 bits = uvec4(0);
  [[dont_unroll]] for (uint turn = 0u; turn < CEIL_DIV(PACKS_OF_PART, THREADS_DOWN); ++turn) {
    uint pack = min(part * PACKS_OF_PART + turn * THREADS_DOWN + down(), PACKS - 1u);
    loadHalfRotated(2u * pack, nthVector);
    vec4 firstHalf[8] = rows;
    loadHalfRotated(2u * pack + 1u, nthVector);
    EACH(i, 8u) bits = max(bits, floatBitsToUint(abs(firstHalf[i]) + abs(rows[i])) & 0x7fffffffu);
  }
  vec4 peaks = largestDownColumns(bits);
  if (down() == 0u && nthVector < VECTORS) storePeaks(part, nthVector, peaks);
#else
  uint first = 2u * part * PACKS_OF_PART + down(), end = 2u * min((part + 1u) * PACKS_OF_PART, PACKS);
  vec4 peaks = largestDownColumns(floatBitsToUint(loadPeaks(min(down(), PARTS - 1u), min(nthVector, VECTORS - 1u))));
  if (first == 0u) storeScales(nthVector, SCALE_OF(peaks));
  vec4 factors = FACTOR_OF(peaks);
  [[dont_unroll]] for (uint halfPack = first; halfPack < end; halfPack += THREADS_DOWN) {
    loadHalfRotated(halfPack, nthVector);
    EACH(i, 8u) rows[i] = subgroupShuffleXor(rows[i], 1u) + (halfPack % 2u == 0u ? 1.0 : -1.0) * rows[i];
    EACH(lane, 4u) if (4u * nthVector + lane < COLUMNS)
      storeHalfPack(4u * nthVector + lane, halfPack,
                    uvec2(packColumn(0u, lane, factors[lane]), packColumn(4u, lane, factors[lane])));
  }
#endif
}
