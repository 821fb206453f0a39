// The sums of matmul_subgroup.glsl leave through shared memory, in strips of one row of matrices for each subgroup. A
// thread takes one vector of a strip in each of its TURNS.
const uint STRIP_VECTORS = BLOCK_N / 4u, STRIP_PITCH = STRIP_VECTORS + 2u, TURNS = MMA_M * STRIP_VECTORS / SUBGROUP;

uint lane() { return gl_SubgroupInvocationID % SUBGROUP; }
uint rowInStrip(uint turn) { return turn * SUBGROUP / STRIP_VECTORS + lane() / STRIP_VECTORS; }
uint vectorInStrip(uint turn) { return turn * SUBGROUP % STRIP_VECTORS + lane() % STRIP_VECTORS; }
#define PLACE_OF(strip, turn) \
  tile.batch, tile.row + top() + (strip) * MMA_M + rowInStrip(turn), (tile.column + left()) / 4u + vectorInStrip(turn)

// No load moves up across a store, so each turn would wait for its own. Those of a whole strip go first instead.
#ifdef FETCHES_INPUTS
EpilogueInputs fetchedInputs[TURNS];
#define FETCH_INPUTS(strip) EACH(turn, TURNS) fetchedInputs[turn] = loadEpilogueInputs(PLACE_OF(strip, turn));
#define STORE_VECTOR(strip, turn, vector) storeResult(PLACE_OF(strip, turn), vector, fetchedInputs[turn]);
#else
#define FETCH_INPUTS(strip)
#define STORE_VECTOR(strip, turn, vector) storeResult(PLACE_OF(strip, turn), vector);
#endif

void storeSums(Tile tile) {
  uint start = gl_SubgroupID * MMA_M * STRIP_PITCH;
  for (uint strip = 0u; strip < MATRICES_M; ++strip) {
    FETCH_INPUTS(strip)
    AS_CONSTANT(at, strip, MATRICES_M) EACH(j, MATRICES_N)
      coopMatStore(sums[at][j], staged, start + j * MMA_N / 4u, STRIP_PITCH, ROW_MAJOR);
    subgroupBarrier();
    EACH(turn, TURNS) {
      STORE_VECTOR(strip, turn, uintBitsToFloat(staged[start + rowInStrip(turn) * STRIP_PITCH + vectorInStrip(turn)]))
    }
    subgroupBarrier();
  }
}
