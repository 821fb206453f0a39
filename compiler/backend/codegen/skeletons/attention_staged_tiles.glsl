// How a tile of OTHER rows of a tensor reaches the matrix units, in attention_staged.glsl:
//
//   memory  --FETCH_TILE-->  registers  --STAGE_TILE-->  shared memory  --LOAD_TILE-->  matrix
//
// The next tile is fetched while the staged one is multiplied. DECLARE_TILE(key, size) declares:
//
//   keyRowPacks    the packs in a row
//   keyTurns       how many packs each thread moves
//   keyFetched     those packs, on their way
//   keyStaged      the tile, with one more pack on each row against bank conflicts
#define DECLARE_TILE(tile, size) \
  const uint tile##RowPacks = size / 8u; \
  const uint tile##Turns = CEIL_DIV(OTHER * tile##RowPacks, THREADS); \
  shared uvec4 tile##Staged[OTHER * STAGED_PITCH(tile)]; \
  uvec4 tile##Fetched[tile##Turns];
#define STAGED_PITCH(tile) (tile##RowPacks + 1u)

// Runs `statement` for each of the thread's packs, which is number `pack` in row `row`, and moves in turn `turn`.
#define FOR_OWN_PACKS(tile, statement) \
  EACH(turn, tile##Turns) { \
    uint at = turn * THREADS + THREAD_INDEX % THREADS; \
    uint row = at / tile##RowPacks, pack = at % tile##RowPacks; \
    if ((turn + 1u) * THREADS <= OTHER * tile##RowPacks || row < OTHER) statement; \
  }

// Rows past the end repeat the last one, and are masked later.
#define CLAMPED_ROW(row, length) (length % OTHER == 0u ? row : min(row, length - 1u))

#define PACK_IN_MEMORY(tensor, example, head, row, pack) \
  U32x4In(tensor##_ADDRESS).at[tensor##_OFFSET(example, head) / 8u + row * (tensor##_PITCH / 8u) + pack]

#define FETCH_TILE(tile, tensor, example, head, first, length) \
  FOR_OWN_PACKS(tile, \
                tile##Fetched[turn] = PACK_IN_MEMORY(tensor, example, head, CLAMPED_ROW(first + row, length), pack))

// Needs a barrier before and after.
#define STAGE_TILE(tile) FOR_OWN_PACKS(tile, tile##Staged[row * STAGED_PITCH(tile) + pack] = tile##Fetched[turn])

#define LOAD_TILE(matrix, tile) coopMatLoad(matrix, tile##Staged, 0u, STAGED_PITCH(tile), ROW_MAJOR)
#define LOAD_TILE_TRANSPOSED(matrix, tile) coopMatLoad(matrix, tile##Staged, 0u, STAGED_PITCH(tile), COLUMN_MAJOR)
