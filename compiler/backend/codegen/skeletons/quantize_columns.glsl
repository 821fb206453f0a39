// hlx.quantize_columns of [K, COLUMNS]. A thread holds 16 rows of four columns, which become a pack for each column.
// THREADS_DOWN threads share the columns, and a workgroup takes one of PARTS of the rows.
//
// The first dispatch, FINDS_PEAKS, stores each part's largest magnitudes. The second takes the largest of those, and
// reads its rows again to round them. With KNOWS_SCALES, it is the only one.
#include "quantize.glsl"

const uint THREADS_ACROSS = THREADS / THREADS_DOWN, VECTORS = CEIL_DIV(COLUMNS, 4u);
const uint PACKS = K / 16u, PACKS_OF_PART = CEIL_DIV(PACKS, PARTS);
shared uvec4 threadPeaks[THREADS_DOWN][THREADS_ACROSS];
vec4 rows[16];

// Four neighbouring threads take neighbouring packs, so that their stores fill half a cache line.
uint across() { return THREAD_INDEX / 4u % THREADS_ACROSS; }
uint down() { return THREAD_INDEX / (4u * THREADS_ACROSS) * 4u + THREAD_INDEX % 4u; }

// The rotation has four rounds of sums and differences.
void loadAndRotate(uint pack, uint nthVector, uint rounds) {
  EACH(i, 16u) rows[i] = loadInput(16u * min(pack, PACKS - 1u) + i, min(nthVector, VECTORS - 1u));
  EACH(n, 8u * rounds) {
    uint apart = 1u << n / 8u, i = n % 8u / apart * 2u * apart + n % apart;
    vec4 upper = rows[i], lower = rows[i + apart];
    rows[i] = upper + lower;
    rows[i + apart] = upper - lower;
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

uvec4 packColumn(uint lane, float factor) {
  uvec4 words;
  EACH(word, 4u) words[word] = packI8(factor * vec4(rows[4u * word][lane], rows[4u * word + 1u][lane],
                                                    rows[4u * word + 2u][lane], rows[4u * word + 3u][lane]));
  return words;
}

// All threads take as many turns. A pack that is read twice changes no peak.
#define EACH_PACK(pack) \
  [[dont_unroll]] for (uint turn = 0u, pack = part * PACKS_OF_PART + down(); \
                       turn < CEIL_DIV(PACKS_OF_PART, THREADS_DOWN); ++turn, pack += THREADS_DOWN)

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  const uint STRIPS = CEIL_DIV(VECTORS, THREADS_ACROSS);
  uint part = WORKGROUP_INDEX / STRIPS, nthVector = WORKGROUP_INDEX % STRIPS * THREADS_ACROSS + across();

#ifdef FINDS_PEAKS
  // The last round need not be done, since the larger of |a + b| and |a - b| is |a| + |b|.
  uvec4 bits = uvec4(0);
  EACH_PACK(pack) {
    loadAndRotate(pack, nthVector, 3u);
    EACH(i, 8u) bits = max(bits, floatBitsToUint(abs(rows[i]) + abs(rows[i + 8u])) & 0x7fffffffu);
  }
  vec4 peaks = largestDownColumns(bits);
  if (down() == 0u && nthVector < VECTORS) storePeaks(part, nthVector, peaks);
#else
#ifdef KNOWS_SCALES
  vec4 scales = loadScales(nthVector), peaks = scales / SCALE_OF(1.0);
#else
  vec4 peaks = largestDownColumns(floatBitsToUint(loadPeaks(min(down(), PARTS - 1u), min(nthVector, VECTORS - 1u))));
  vec4 scales = SCALE_OF(peaks);
#endif
  if (part == 0u && down() == 0u) storeScales(nthVector, scales);
  vec4 factors = FACTOR_OF(peaks);
  EACH_PACK(pack) {
    loadAndRotate(pack, nthVector, 4u);
    EACH(lane, 4u) if (pack < min((part + 1u) * PACKS_OF_PART, PACKS) && 4u * nthVector + lane < COLUMNS)
      storePack(4u * nthVector + lane, pack, packColumn(lane, factors[lane]));
  }
#endif
}
