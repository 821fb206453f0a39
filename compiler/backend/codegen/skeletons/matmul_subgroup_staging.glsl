// How the operands of matmul_subgroup.glsl move from memory through registers into shared memory.
//
// A load that takes half a cache line from each row is a tenth slower than one that takes whole lines, but shared memory
// may have no room for rows that long. So a tile can be fetched whole and staged in two HALVES of K.
const uint STAGED_K = TILE_K / HALVES, SLICES = STAGED_K / (TEAMS * SLICE);
uint depthOf(uint slice) { return (team() * SLICES + slice) * SLICE; }

// A staged row has one pack more than it needs, against bank conflicts.
const uint ACROSS_A = (A_DEPTH_MAJOR ? TILE_M : STAGED_K) / PACK, ACROSS_B = (B_DEPTH_MAJOR ? TILE_N : STAGED_K) / PACK;
const uint PITCH_A = ACROSS_A + 1u, PITCH_B = ACROSS_B + 1u, START_B = (A_DEPTH_MAJOR ? STAGED_K : TILE_M) * PITCH_A;
shared uvec4 staged[SHARED_PACKS];

// What a thread stages at once.
const uint PACKS_A = TILE_M * STAGED_K / PACK / THREADS, PACKS_B = TILE_N * STAGED_K / PACK / THREADS;
uvec4 nextA[HALVES * PACKS_A], nextB[HALVES * PACKS_B];

uint threadIndex() { return (gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID) % THREADS; }

// The row of a thread's i-th pack. Eight threads store at once, and two short rows share no bank if they are four
// apart. With two halves, they also trade those rows: each thread has the first half of one, and the second of the other.
uint rowOf(uint i, uint count, uint across, bool isTraded) {
  uint row = threadIndex() / across;
#ifdef UNZIPS
  // In an interleaved weight, only the addresses of neighbouring rows are a constant apart.
  if (across > 4u) return row * count + i;
#endif
  return i * (THREADS / across) + (across == 4u ? (row & ~7u) + (row % 2u ^ uint(isTraded)) * 4u + row / 2u % 4u : row);
}

// 1 if the thread's load of a turn is in the second half of K. The eight threads of a turn then load one whole row.
uint halfOfTurn(uint turn) { return HALVES > 1u ? threadIndex() / 4u % 2u ^ turn : 0u; }

#define FETCH(packs, count, load, batch, first, across, isDepthMajor) \
  EACH(n, HALVES * count) { \
    uint i = n % count, turn = n / count, pack = threadIndex() % across; \
    packs[n] = isDepthMajor ? load(batch, depth + turn * STAGED_K + rowOf(i, count, across, false), first / PACK + pack) \
                            : load(batch, first + rowOf(i, count, across, halfOfTurn(turn) != 0u), \
                                   depth / PACK + halfOfTurn(turn) * across + pack); \
    if (stepNumber % ROUNDS == 1u) packs[n] = packs[n].zwxy; \
  }
#define FETCH_A(load) FETCH(nextA, PACKS_A, load, tile.batchA, tile.row, ACROSS_A, A_DEPTH_MAJOR)
#ifdef FRAGMENTS
void fetchFragments(Tile tile, uint stepNumber, bool mayBePartial);
#define FETCH_B(load, mayBePartial) fetchFragments(tile, stepNumber, mayBePartial);
#else
#define FETCH_B(load, mayBePartial) FETCH(nextB, PACKS_B, load, tile.batchB, tile.column, ACROSS_B, B_DEPTH_MAJOR)
#endif

// The first tile of B is on its way while the prologue runs.
void fetchFirst(Tile tile, uint stepNumber) {
  uint depth = tile.depthBegin + stepNumber / ROUNDS * TILE_K;
  if (K % TILE_K == 0u) FETCH_B(loadClampedB, false)
  else FETCH_B(loadB, true)
  runRowPrologue(tile);
  if (K % TILE_K == 0u) FETCH_A(loadClampedA)
  else FETCH_A(loadA)
}

void fetch(Tile tile, uint stepNumber) {
#ifdef INT8
  // The partial step has a second round.
  if (ROUNDS > 1u) {
    fetchFirst(tile, stepNumber);
    return;
  }
#endif
  uint depth = tile.depthBegin + stepNumber * TILE_K;
  FETCH_A(loadClampedA)
  FETCH_B(loadClampedB, false)
}

#define STAGE(packs, count, start, across, isDepthMajor) \
  EACH(i, count) { \
    bool isFromLastTurn = (isDepthMajor ? nthHalf : halfOfTurn(nthHalf)) != 0u; \
    staged[start + rowOf(i, count, across, !isDepthMajor && nthHalf != 0u) * (across + 1u) + threadIndex() % across] = \
        mix(packs[i], packs[(HALVES - 1u) * count + i], bvec4(isFromLastTurn)); \
  }

void stage(uint nthHalf) {
  STAGE(nextA, PACKS_A, 0u, ACROSS_A, A_DEPTH_MAJOR)
  STAGE(nextB, PACKS_B, START_B, ACROSS_B, B_DEPTH_MAJOR)
}
