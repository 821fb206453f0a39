// How the tiles of attention_matrices.glsl move between memory and matrices, through one array in shared memory. It
// holds the own rows at the start, and the finished sums at the end. In between it holds the two other tiles, and a
// strip for each own row. Rows are padded against bank conflicts.
const uint OTHER_PACKS = OTHER * ((QUERY_WIDTH + VALUE_WIDTH) / 8u + 2u), STRIP_PITCH = MMA_K / 4u + 1u;
const uint FINISHED_COLUMNS = 32u, FINISHED_PITCH = FINISHED_COLUMNS / 4u + 2u;
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
shared uvec4 staged[LARGER(OTHER_PACKS + OWN * STRIP_PITCH,
                           LARGER(OWN * (HEAD / 8u + 1u), OWN / DOWN * FINISHED_PITCH))];

uint pitchOf(uint which) { return widthOf(which) / 8u + 1u; }
uint placeOfOther(uint which, uint row, uint pack) { return which * OTHER * pitchOf(0u) + row * pitchOf(which) + pack; }
uint stripOf(uint row) { return OTHER_PACKS + row * STRIP_PITCH; }

// Runs `statement` for each of the thread's packs of a tile. It is number `pack` in `row`, and moves in `turn`.
#define FOR_PACKS(rows, which, statement) \
  EACH(turn, CEIL_DIV(rows * HEAD / 8u, THREADS)) { \
    uint packs = widthOf(which) / 8u, thread = (gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID) % THREADS; \
    uint row = (turn * THREADS + thread) / packs, pack = (turn * THREADS + thread) % packs; \
    if (THREADS % packs == 0u) row = turn * (THREADS / packs) + thread / packs, pack = thread % packs; \
    if ((turn + 1u) * THREADS <= rows * packs || row < rows) statement; \
  }

// A third tensor of own rows is as wide as the second.
uvec4 fetchedOwn[3][CEIL_DIV(OWN * HEAD / 8u, THREADS)], fetchedOthers[2][CEIL_DIV(OTHER * HEAD / 8u, THREADS)];

void fetchOwn(uint which) { FOR_PACKS(OWN, which, fetchedOwn[which][turn] = loadOwn(which, row, pack)) }

void stageOwn(uint which) {
  if (which > 0u) barrier();
  FOR_PACKS(OWN, which, staged[row * pitchOf(which) + pack] = fetchedOwn[which][turn])
  barrier();
}

void readOwn(uint which) {
  stageOwn(which);
  EACH(n, DOWN * widthOf(which) / MMA_K)
    coopMatLoad(own[which][n], staged, topOf(n) * pitchOf(which) + n / DOWN * MMA_K / 8u, pitchOf(which), ROW_MAJOR);
}

// The next tiles are fetched into registers while the staged ones are multiplied.
void fetchOthers(uint first) {
  EACH(which, 2u) FOR_PACKS(OTHER, which, fetchedOthers[which][turn] = loadOther(which, first + row, pack))
}

// Needs a barrier before and after.
void stageOthers() {
  EACH(which, 2u) FOR_PACKS(OTHER, which, staged[placeOfOther(which, row, pack)] = fetchedOthers[which][turn])
}

#ifdef PARTIAL_SUMS
const uint SUMMED_VECTORS = FINISHED_COLUMNS / 4u;
#include "partial_sums.glsl"

// After the matrices that begin at `top`, and at the `first` vector of the workgroup's piece.
void finishPartialSums(uint which, uint top, uint first) {
  if (ROWS >= SUMMED_ROWS && (top + MMA_M) % SUMMED_ROWS != 0u) return;
  joinSumsOfThreads();
  if (ROWS < SUMMED_ROWS) joinSumsOfSubgroups(SUMMED_ROWS / ROWS, 1u, MMA_M * FINISHED_PITCH);
  EACH_FINISHED_VECTOR if ((top + MMA_M) % SUMMED_ROWS == 0u && first + heldVector(held) < PIECE_OF(widthOf(which)) / 4u)
    storeOwnSums(which, top, firstSummed(which) / 4u + first + heldVector(held), heldSums[held][0]);
  clearPartialSums();
}
#else
#define clearPartialSums()
#define addColumnTerms(turn)
#define finishPartialSums(which, top, first)
#endif

// Needs a barrier before the first call.
void storeSums(uint which) {
  const uint VECTORS = FINISHED_COLUMNS / 4u, MATRICES = FINISHED_COLUMNS / MMA_N;
  uint start = gl_SubgroupID * MMA_M * FINISHED_PITCH, lane = gl_SubgroupInvocationID % SUBGROUP;
  uint columns = PIECE_OF(widthOf(which));
  clearPartialSums();
  for (uint round = 0u; round < DOWN * CEIL_DIV(columns, FINISHED_COLUMNS); ++round) {
    EACH_MATRIX(n, columns) if (round == n / DOWN / MATRICES * DOWN + n % DOWN)
      coopMatStore(sums[which][n], staged, start + n / DOWN % MATRICES * MMA_N / 4u, FINISHED_PITCH, ROW_MAJOR);
    subgroupBarrier();
    EACH(turn, MMA_M * VECTORS / SUBGROUP) {
      uint row = turn * SUBGROUP / VECTORS + lane / VECTORS, vector = lane % VECTORS;
      uint inPiece = round / DOWN * VECTORS + vector;
      if (columns % FINISHED_COLUMNS == 0u || inPiece < columns / 4u)
        storeOwn(which, topOf(round) + row, firstSummed(which) / 4u + inPiece,
                 uintBitsToFloat(staged[start + row * FINISHED_PITCH + vector]));
      addColumnTerms(turn);
    }
    subgroupBarrier();
    finishPartialSums(which, topOf(round), round / DOWN * VECTORS);
  }
}
