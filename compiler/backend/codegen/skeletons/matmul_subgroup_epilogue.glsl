// The sums of matmul_subgroup.glsl leave through shared memory, in strips for each subgroup. A strip is STRIP_DOWN by
// STRIP_ACROSS matrices, and in each of its TURNS a thread takes one vector of it for each of the RESULTS.
const uint STRIPS = MATRICES_M / STRIP_MATRICES, STRIP_AREA = STRIP_MATRICES * MATRICES_N;
#ifdef TRANSPOSED
// The result's rows run down the matrices. A strip takes as much of each as it can, to fill whole cache lines.
const uint STRIP_DOWN = MATRICES_M % STRIP_AREA == 0u ? STRIP_AREA : STRIP_MATRICES;
const uint STRIP_ACROSS = STRIP_AREA / STRIP_DOWN;
const uint STRIP_ROWS = STRIP_ACROSS * MMA_N, STRIP_VECTORS = STRIP_DOWN * MMA_M / 4u, STRIP_PADDING = 1u;
#define FIRST_DOWN(strip) ((strip) * STRIP_DOWN % MATRICES_M)
#define FIRST_ACROSS(strip) ((strip) * STRIP_DOWN / MATRICES_M * STRIP_ACROSS)
#define FIRST_ROW_OF(strip) (tile.column + left() + FIRST_ACROSS(strip) * MMA_N)
#define FIRST_COLUMN_OF(strip) (tile.row + top() + FIRST_DOWN(strip) * MMA_M)
#define STORE_IN_STRIP(matrix, start, m, n) \
  coopMatStore(matrix, staged, start + (n) * STRIP_PITCH + (m) / 4u, STRIP_PITCH, COLUMN_MAJOR);
#else
const uint STRIP_DOWN = STRIP_MATRICES, STRIP_ACROSS = MATRICES_N;
const uint STRIP_ROWS = STRIP_DOWN * MMA_M, STRIP_VECTORS = BLOCK_N / 4u, STRIP_PADDING = 2u;
#define FIRST_DOWN(strip) ((strip) * STRIP_DOWN)
#define FIRST_ACROSS(strip) 0u
#define FIRST_ROW_OF(strip) (tile.row + top() + FIRST_DOWN(strip) * MMA_M)
#define FIRST_COLUMN_OF(strip) (tile.column + left())
#define STORE_IN_STRIP(matrix, start, m, n) \
  coopMatStore(matrix, staged, start + (m) * STRIP_PITCH + (n) / 4u, STRIP_PITCH, ROW_MAJOR);
#endif
const uint STRIP_PITCH = STRIP_VECTORS + STRIP_PADDING;

#ifdef UNZIPS
const uint RESULTS = 2u;
#else
const uint RESULTS = 1u;
#endif
const uint ROW_VECTORS = STRIP_VECTORS / RESULTS, TURNS = STRIP_ROWS * ROW_VECTORS / SUBGROUP;

uint lane() { return gl_SubgroupInvocationID % SUBGROUP; }
uint rowInStrip(uint turn) { return turn * SUBGROUP / ROW_VECTORS + lane() / ROW_VECTORS; }
uint vectorInRow(uint turn) { return turn * SUBGROUP % ROW_VECTORS + lane() % ROW_VECTORS; }
#define PLACE_OF(strip, turn) \
  tile.batch, FIRST_ROW_OF(strip) + rowInStrip(turn), FIRST_COLUMN_OF(strip) / (4u * RESULTS) + vectorInRow(turn)

vec4 sumOfTeams(uint at) {
  vec4 sum = uintBitsToFloat(staged[at]);
  EACH(other, TEAMS - 1u) sum += uintBitsToFloat(staged[at + (other + 1u) * TEAM_SIZE * STRIP_ROWS * STRIP_PITCH]);
  return sum;
}

#ifdef UNZIPS
// Eight threads read at once. They share no bank if half of them take their second vector first.
#define READ_VECTORS(at) \
  uint swapped = lane() / 4u % 2u; \
  vec4 early = sumOfTeams(at + swapped), late = sumOfTeams(at + 1u - swapped);
#define VECTORS mix(early, late, bvec4(swapped)), mix(late, early, bvec4(swapped))
#else
#define READ_VECTORS(at) vec4 vector = sumOfTeams(at);
#define VECTORS vector
#endif

// No load moves up across a store, so each turn would wait for its own. Those of a whole strip go first instead. The
// loop on fragments leaves enough registers to fetch them a strip ahead.
#ifdef FETCHES_INPUTS
EpilogueInputs inputs[TURNS], nextInputs[TURNS];
#define FETCH_INPUTS(array, strip) EACH(turn, TURNS) array[turn] = loadEpilogueInputs(PLACE_OF(strip, turn));
#define STORE_VECTORS(strip, turn) storeResult(PLACE_OF(strip, turn), VECTORS, inputs[turn]);
#else
#define FETCH_INPUTS(array, strip)
#define STORE_VECTORS(strip, turn) storeResult(PLACE_OF(strip, turn), VECTORS);
#endif

#if defined(FETCHES_INPUTS) && defined(FRAGMENTS)
#define BEFORE_STRIPS FETCH_INPUTS(nextInputs, 0u)
#define BEFORE_STRIP(strip) \
  EACH(turn, TURNS) inputs[turn] = nextInputs[turn]; \
  if (strip + 1u < STRIPS) FETCH_INPUTS(nextInputs, strip + 1u)
#else
#define BEFORE_STRIPS
#define BEFORE_STRIP(strip) FETCH_INPUTS(inputs, strip)
#endif

#ifdef PARTIAL_SUMS
const uint SUMMED_VECTORS = ROW_VECTORS;
#include "partial_sums.glsl"

void storePartialSums(Tile tile, uint row) {
  EACH_FINISHED_VECTOR {
    STORE_PARTIAL_SUMS(tile.batch, (tile.row + row) / SUMMED_ROWS, FIRST_COLUMN_OF(0u) / 4u + heldVector(held), heldSums[held])
  }
}

void afterStrip(Tile tile, uint strip) {
  if (BLOCK_M < SUMMED_ROWS || (strip + 1u) * STRIP_ROWS % SUMMED_ROWS != 0u) return;
  joinSumsOfThreads();
  storePartialSums(tile, top() + strip * STRIP_ROWS);
  clearPartialSums();
}

void finishPartialSums(Tile tile) {
  if (BLOCK_M >= SUMMED_ROWS) return;
  joinSumsOfThreads();
  joinSumsOfSubgroups(SUMMED_ROWS / BLOCK_M, SUBGROUPS_ACROSS, STRIP_ROWS * STRIP_PITCH);
  if (team() == 0u && top() % SUMMED_ROWS == 0u) storePartialSums(tile, top());
}
#else
#define clearPartialSums()
#define addColumnTerms(turn)
#define afterStrip(tile, strip)
#define finishPartialSums(tile)
#endif

void storeSums(Tile tile) {
  uint start = gl_SubgroupID * STRIP_ROWS * STRIP_PITCH;
  clearPartialSums();
  BEFORE_STRIPS
  for (uint strip = 0u; strip < STRIPS; ++strip) {
    BEFORE_STRIP(strip)
    AS_CONSTANT(at, strip, STRIPS) EACH(n, STRIP_AREA) {
      uint i = n / STRIP_ACROSS, j = n % STRIP_ACROSS;
      STORE_IN_STRIP(sums[FIRST_DOWN(at) + i][FIRST_ACROSS(at) + j], start, i * MMA_M, j * MMA_N)
    }
    // With several teams there is only one strip.
    if (TEAMS > 1u) barrier();
    else subgroupBarrier();
    if (team() > 0u) break;
    EACH(turn, TURNS) {
      READ_VECTORS(start + rowInStrip(turn) * STRIP_PITCH + RESULTS * vectorInRow(turn))
      STORE_VECTORS(strip, turn)
      addColumnTerms(turn);
    }
    afterStrip(tile, strip);
    if (TEAMS == 1u) subgroupBarrier();
  }
  finishPartialSums(tile);
}
