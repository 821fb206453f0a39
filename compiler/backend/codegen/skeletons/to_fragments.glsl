// hlx.to_fragments. A workgroup brings ROWS rows into shared memory, where its subgroups load them as matrices. The
// rows lie along K, or along N if the input is DEPTH_MAJOR.
#ifdef INT8
layout(constant_id = 5) const uint INT8_K = 32;
#endif
#include "matmul_operands.glsl"
#include "fragments.glsl"

// A matrix may start at half a pack. A row has one pack more than it needs, against bank conflicts.
const uint PACKS_OF_ROW = (DEPTH_MAJOR ? TILE_N : TILE_K) / PACK, PITCH = 2u * PACKS_OF_ROW + 2u, HALF_PACK = PACK / 2u;
shared uvec2 staged[ROWS * PITCH];

// Where a thread's i-th pack lies in the tile, and the arguments that load it from the tile at `row` and `start`.
#ifdef BY_RUNS
#define ROW_OF(i) (THREAD_INDEX / (PACKS_OF_ROW / PACKS))
#define RUN_OF_THREAD (THREAD_INDEX % (PACKS_OF_ROW / PACKS))
#define PACK_OF(i) (RUN_OF_THREAD * PACKS + i)
#define PLACE_OF(i) batch, row + ROW_OF(i), start / (PACKS * PACK) + RUN_OF_THREAD, i
#else
#define ROW_OF(i) (THREAD_INDEX / PACKS_OF_ROW + i * ROWS / PACKS)
#define PACK_OF(i) (THREAD_INDEX % PACKS_OF_ROW)
#define PLACE_OF(i) batch, row + ROW_OF(i), start / PACK + PACK_OF(i)
#endif

void stageRows(uint batch, uint row, uint start) {
  const bool HAS_WHOLE_MATRICES = K % FRAGMENT_K == 0u && N % MMA_N == 0u;
  uvec4 packs[PACKS];
  EACH(i, PACKS) packs[i] = HAS_WHOLE_MATRICES ? loadClampedInput(PLACE_OF(i)) : loadInput(PLACE_OF(i));
  EACH(i, PACKS) {
    uint at = ROW_OF(i) * PITCH + 2u * PACK_OF(i);
    staged[at] = packs[i].xy;
    staged[at + 1u] = packs[i].zw;
  }
}

uint wordOf(RightOperand matrix, uint word) {
#ifdef INT8
  uint bits = 0u;
  EACH(i, 4u) bits |= (uint(matrix[4u * word + i]) & 255u) << 8u * i;
  return bits;
#else
  return wordOfOperands(OperandPair(matrix[2u * word], matrix[2u * word + 1u]));
#endif
}

void storeFragment(RightOperand matrix, uvec2 address) {
  if (HOLDS_ONE_PACK(matrix)) {
    uvec4 bits;
    EACH(word, 4u) bits[word] = wordOf(matrix, word);
    U32x4Out(address).at[gl_SubgroupInvocationID] = bits;
  } else {
    coopMatStore(matrix, U32x2Out(address).at, 0u, FRAGMENT_PITCH, COLUMN_MAJOR);
  }
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  // Neighbouring workgroups continue each other's rows.
  const uint TILES_DOWN = CEIL_DIV(K, TILE_K), TILES_ACROSS = CEIL_DIV(N, TILE_N);
  uint batch = WORKGROUP_INDEX / (TILES_DOWN * TILES_ACROSS), tile = WORKGROUP_INDEX % (TILES_DOWN * TILES_ACROSS);
  uint depth = (DEPTH_MAJOR ? tile / TILES_ACROSS : tile % TILES_DOWN) * TILE_K;
  uint column = (DEPTH_MAJOR ? tile % TILES_ACROSS : tile / TILES_DOWN) * TILE_N;
  stageRows(batch, DEPTH_MAJOR ? depth : column, DEPTH_MAJOR ? column : depth);
  barrier();

  const uint DOWN = TILE_K / FRAGMENT_K, COUNT = DOWN * TILE_N / MMA_N, SUBGROUPS = THREADS / SUBGROUP;
  EACH(turn, CEIL_DIV(COUNT, SUBGROUPS)) {
    uint index = turn * SUBGROUPS + gl_SubgroupID, k = index % DOWN * FRAGMENT_K, n = index / DOWN * MMA_N;
    bool isInside = (K % TILE_K == 0u || depth + k < K) && (N % TILE_N == 0u || column + n < N);
    if (!isInside || (COUNT % SUBGROUPS != 0u && index >= COUNT)) continue;
    RightOperand matrix;
    if (DEPTH_MAJOR) coopMatLoad(matrix, staged, k * PITCH + n / HALF_PACK, PITCH, ROW_MAJOR);
    else coopMatLoad(matrix, staged, n * PITCH + k / HALF_PACK, PITCH, COLUMN_MAJOR);
    storeFragment(matrix, addressOfFragment(batch, (column + n) / MMA_N, (depth + k) / FRAGMENT_K));
  }
}
