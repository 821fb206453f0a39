// The sums of matmul_subgroup.glsl leave through shared memory, in strips of whole rows of matrices for each subgroup. A
// thread takes one vector of a strip in each of its TURNS.
const uint STRIP_M = STRIP_MATRICES * MMA_M, STRIPS = MATRICES_M / STRIP_MATRICES;
#ifdef TRANSPOSED
const uint STRIP_ROWS = BLOCK_N, STRIP_VECTORS = STRIP_M / 4u, STRIP_PADDING = 1u;
#define FIRST_ROW_OF(strip) (tile.column + left())
#define FIRST_COLUMN_OF(strip) (tile.row + top() + (strip) * STRIP_M)
#define STORE_IN_STRIP(matrix, start, m, n) \
  coopMatStore(matrix, staged, start + (n) * STRIP_PITCH + (m) / 4u, STRIP_PITCH, COLUMN_MAJOR);
#else
const uint STRIP_ROWS = STRIP_M, STRIP_VECTORS = BLOCK_N / 4u, STRIP_PADDING = 2u;
#define FIRST_ROW_OF(strip) (tile.row + top() + (strip) * STRIP_M)
#define FIRST_COLUMN_OF(strip) (tile.column + left())
#define STORE_IN_STRIP(matrix, start, m, n) \
  coopMatStore(matrix, staged, start + (m) * STRIP_PITCH + (n) / 4u, STRIP_PITCH, ROW_MAJOR);
#endif
const uint STRIP_PITCH = STRIP_VECTORS + STRIP_PADDING, TURNS = STRIP_ROWS * STRIP_VECTORS / SUBGROUP;

uint lane() { return gl_SubgroupInvocationID % SUBGROUP; }
uint rowInStrip(uint turn) { return turn * SUBGROUP / STRIP_VECTORS + lane() / STRIP_VECTORS; }
uint vectorInStrip(uint turn) { return turn * SUBGROUP % STRIP_VECTORS + lane() % STRIP_VECTORS; }
#define PLACE_OF(strip, turn) \
  tile.batch, FIRST_ROW_OF(strip) + rowInStrip(turn), FIRST_COLUMN_OF(strip) / 4u + vectorInStrip(turn)

// No load moves up across a store, so each turn would wait for its own. Those of a whole strip go first instead. The
// loop on fragments leaves enough registers to fetch them a strip ahead.
#ifdef FETCHES_INPUTS
EpilogueInputs inputs[TURNS], nextInputs[TURNS];
#define FETCH_INPUTS(array, strip) EACH(turn, TURNS) array[turn] = loadEpilogueInputs(PLACE_OF(strip, turn));
#define STORE_VECTOR(strip, turn, vector) storeResult(PLACE_OF(strip, turn), vector, inputs[turn]);
#else
#define FETCH_INPUTS(array, strip)
#define STORE_VECTOR(strip, turn, vector) storeResult(PLACE_OF(strip, turn), vector);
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

void storeSums(Tile tile) {
  uint start = gl_SubgroupID * STRIP_ROWS * STRIP_PITCH;
  BEFORE_STRIPS
  for (uint strip = 0u; strip < STRIPS; ++strip) {
    BEFORE_STRIP(strip)
    AS_CONSTANT(at, strip, STRIPS) EACH(n, STRIP_MATRICES * MATRICES_N) {
      uint i = n / MATRICES_N, j = n % MATRICES_N;
      STORE_IN_STRIP(sums[at * STRIP_MATRICES + i][j], start, i * MMA_M, j * MMA_N)
    }
    subgroupBarrier();
    EACH(turn, TURNS) {
      STORE_VECTOR(strip, turn, uintBitsToFloat(staged[start + rowInStrip(turn) * STRIP_PITCH + vectorInStrip(turn)]))
    }
    subgroupBarrier();
  }
}
