// C = A x B on any device. 16 x 16 threads each keep blocks of 4 x 4 sums, 64 apart, in registers. Operand tiles pass
// through shared memory as [K][outer], and the next ones are fetched while these are multiplied.
#include "matmul_tile.glsl"

// The loops work on words. A word is a float of 32 or 16 bits, or four 8-bit integers along K.
#ifdef INT8
#include "matmul_scales.glsl"
const uint PER_WORD = 4u;
#define Words ivec4
#define Sums ivec4
ivec4 multiply(int a, ivec4 b) {
  return ivec4(dotPacked4x8EXT(a, b.x), dotPacked4x8EXT(a, b.y), dotPacked4x8EXT(a, b.z), dotPacked4x8EXT(a, b.w));
}
vec4 resultOf(ivec4 sums, uint row, uint nthVector) {
  return vec4(sums) * rowScales[row / 4u][row % 4u] * columnScales[nthVector];
}
#else
const uint PER_WORD = 1u;
#ifdef PACKED_F16
#define Words f16vec4
#else
#define Words vec4
#endif
#define Sums vec4
#define stageScales(tile)
#define multiply(a, b) ((a) * (b))
#define resultOf(sums, row, nthVector) (sums)
#endif

const uint STEP_WORDS = TILE_K / PER_WORD;
const uint BLOCKS_M = TILE_M / 64u, BLOCKS_N = TILE_N / 64u, PITCH_A = TILE_M / 4u + 1u, PITCH_B = TILE_N / 4u + 1u;
const uint VECTORS_A = TILE_M * STEP_WORDS / 4u / THREADS, VECTORS_B = TILE_N * STEP_WORDS / 4u / THREADS;
shared Words tileA[STEP_WORDS * PITCH_A], tileB[STEP_WORDS * PITCH_B];

#define FETCH(vectors, count, load, batch, first, tileOuter, isDepthMajor) \
  EACH(i, count) { \
    uint index = i * THREADS + gl_LocalInvocationIndex, across = (isDepthMajor ? tileOuter : STEP_WORDS) / 4u; \
    vectors[i] = Words(isDepthMajor ? load(batch, depth + index / across, first / 4u + index % across) \
                                    : load(batch, first + index / across, depth / PER_WORD / 4u + index % across)); \
  }

#define STAGE(vectors, count, staged, pitch, tileOuter, isDepthMajor) \
  EACH(i, count) { \
    uint index = i * THREADS + gl_LocalInvocationIndex, across = (isDepthMajor ? tileOuter : STEP_WORDS) / 4u; \
    uint major = index / across, minor = index % across; \
    if (isDepthMajor) staged[major * pitch + minor] = vectors[i]; \
    else EACH_EVEN_ON_CPU(lane, 4u) staged[(4u * minor + lane) * pitch + major / 4u][major % 4u] = vectors[i][lane]; \
  }

const uint SUMS = BLOCKS_M * 4u * BLOCKS_N;
Sums sums[SUMS];

#define MULTIPLY_TILES(totals) \
  EACH(k, STEP_WORDS) EACH_EVEN_ON_CPU(i, BLOCKS_M) { \
    Words a = tileA[k * PITCH_A + 16u * i + down]; \
    EACH_EVEN_ON_CPU(j, BLOCKS_N) { \
      Words b = tileB[k * PITCH_B + 16u * j + across]; \
      EACH_EVEN_ON_CPU(lane, 4u) totals[(4u * i + lane) * BLOCKS_N + j] += multiply(a[lane], b); \
    } \
  }

void addStep(uint down, uint across) {
#ifdef PACKED_F16
  // One instruction multiplies and adds two pairs, but its sums have 16 bits too. So they last for one step only.
  Words partials[SUMS];
  EACH_EVEN_ON_CPU(i, SUMS) partials[i] = Words(0);
  MULTIPLY_TILES(partials)
  EACH_EVEN_ON_CPU(i, SUMS) sums[i] += Sums(partials[i]);
#else
  MULTIPLY_TILES(sums)
#endif
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  runRowPrologue(tile);
  stageScales(tile);
#ifdef INT8
  // The scales must arrive even if no step waits for them.
  if (tile.depthBegin >= tile.depthEnd) barrier();
#endif
  uint down = gl_LocalInvocationIndex / 16u, across = gl_LocalInvocationIndex % 16u;
  Words nextA[VECTORS_A], nextB[VECTORS_B];
  EACH_EVEN_ON_CPU(i, SUMS) sums[i] = Sums(0);

  [[dont_unroll]] for (uint depth = tile.depthBegin;; depth += TILE_K) {
    if (depth < tile.depthEnd) {
      FETCH(nextA, VECTORS_A, loadA, tile.batchA, tile.row, TILE_M, A_DEPTH_MAJOR)
      FETCH(nextB, VECTORS_B, loadB, tile.batchB, tile.column, TILE_N, B_DEPTH_MAJOR)
    }
    if (depth > tile.depthBegin) addStep(down, across);
    if (depth >= tile.depthEnd) break;
    barrier();
    STAGE(nextA, VECTORS_A, tileA, PITCH_A, TILE_M, A_DEPTH_MAJOR)
    STAGE(nextB, VECTORS_B, tileB, PITCH_B, TILE_N, B_DEPTH_MAJOR)
    barrier();
  }

  // A rolled loop puts the array that it indexes in memory, which the loop above must not pay for.
  Sums finished[SUMS];
  EACH_EVEN_ON_CPU(i, SUMS) finished[i] = sums[i];
  EACH(i, BLOCKS_M * 4u) EACH(j, BLOCKS_N) {
    uint row = i / 4u * 64u + 4u * down + i % 4u, nthVector = 16u * j + across;
    storeResult(tile.batch, tile.row + row, tile.column / 4u + nthVector,
                resultOf(finished[i * BLOCKS_N + j], row, nthVector));
  }
}
