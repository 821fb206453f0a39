// What the three attention skeletons share that keep their scores in the registers of VK_KHR_cooperative_matrix. A
// workgroup owns OWN rows of one head, and each subgroup holds ROWS of them from start to end. The other side's rows
// pass by in tiles of OTHER. There are two of each of these, as wide as a query if `which` is 0, and else as a value:
//
//   own[ROWS][width]       the subgroup's rows                         fetchOwn, readOwn
//   other[OTHER][width]    the tile that the workgroup is passing      fetchOthers, stageOthers
//   weights[ROWS][OTHER]   own x other^T, for the skeleton to change   multiply
//   sums[ROWS][width]      += weights x other                          accumulate, storeSums
//
// The skeleton says which tensors these are, and how to visit some `columns` of the weights.
//
// An array that a rolled loop indexes leaves the registers. NVIDIA's compiler gives up on deep nests of loops, so the
// matrices of an array have one index `n`, which runs down each column first. It also needs bounds without IS_CPU.
#ifdef IS_UNROLLED
#undef EACH
#define EACH EACH_EVEN_ON_CPU
#endif
#include "attention_place.glsl"
#include "operand_words.glsl"
Place place;
Dropout dropout;

uvec4 loadOwn(uint which, uint row, uint pack);
uvec4 loadOther(uint which, uint row, uint pack);
void storeOwn(uint which, uint row, uint vector, vec4 value);
// With PARTIAL_SUMS: the sums of the SUMMED_ROWS rows that `row` is among.
void storeOwnSums(uint which, uint row, uint vector, vec4 value);
void visit(uint first, uint offset, uint columns, bool isInterior);

const uint ROWS = OWN * SUBGROUP / THREADS, DOWN = ROWS / MMA_M;
uint widthOf(uint which) { return which == 0u ? QUERY_WIDTH : VALUE_WIDTH; }
// Where the registers cannot hold a row of sums, several workgroups find the same weights, and each sums one piece.
#define PIECE_OF(width) (CEIL_DIV(width, 16u * PIECES) * 16u)
uint firstSummed(uint which) { return WORKGROUP_INDEX % PIECES * PIECE_OF(widthOf(which)); }
uint firstRow() { return gl_SubgroupID * ROWS; }
uint topOf(uint n) { return firstRow() + n % DOWN * MMA_M; }

LeftMatrix own[2][DOWN * HEAD / MMA_K];
SumMatrix weights[2][DOWN * OTHER / MMA_N], sums[2][DOWN * PIECE_OF(HEAD) / MMA_N];

#define EACH_MATRIX(n, columns) EACH(n, DOWN * (columns) / MMA_N)
#define EACH_ELEMENT(e) EACH_EVEN_ON_CPU(e, uint(weights[0][0].length()))

// Subgroups take different branches, and lavapipe would take their own barriers for the workgroup's. Its lanes never part.
void syncSubgroup() {
  if (IS_CPU) subgroupMemoryBarrierShared();
  else subgroupBarrier();
}

#include "attention_matrices_staging.glsl"
#include "attention_matrices_layout.glsl"

void clearSums(uint which) { EACH_MATRIX(n, PIECE_OF(HEAD)) sums[which][n] = SumMatrix(0.0); }

void multiply(uint which, uint offset, uint columns) {
  uint across = columns / MMA_N;
  EACH_MATRIX(n, columns) weights[which][n] = SumMatrix(0.0);
  EACH(turn, widthOf(which) / MMA_K * across) {
    uint k = turn / across, j = turn % across;
    RightMatrix other;
    coopMatLoad(other, staged, placeOfOther(which, offset + j * MMA_N, k * MMA_K / 8u), pitchOf(which), COLUMN_MAJOR);
    EACH(i, DOWN)
      weights[which][j * DOWN + i] = coopMatMulAdd(own[which][k * DOWN + i], other, weights[which][j * DOWN + i]);
  }
}

void accumulate(uint which, uint offset, uint columns, bool isInterior) {
  if (isInterior || layoutsAgree) copyToFactors(which, columns);
  else passToFactors(which);
  uint across = PIECE_OF(widthOf(which)) / MMA_N;
  EACH(turn, columns / MMA_K * across) {
    uint k = turn / across, j = turn % across;
    RightMatrix other;
    uint pack = firstSummed(which) / 8u + j * MMA_N / 8u;
    coopMatLoad(other, staged, placeOfOther(which, offset + k * MMA_K, pack), pitchOf(which), ROW_MAJOR);
    EACH(i, DOWN) sums[which][j * DOWN + i] = coopMatMulAdd(factors[k * DOWN + i], other, sums[which][j * DOWN + i]);
  }
}

// The mask leaves each own row one range of other rows, whose bounds never fall from one row to the next.
shared uvec4 firstVisible[OWN / 4u], endOfVisible[OWN / 4u];
uvec2 visibleToAny, visibleToAll;

void setVisible(uint row, uvec2 range) {
  firstVisible[row / 4u][row % 4u] = range.x;
  endOfVisible[row / 4u][row % 4u] = range.y;
}

// Needs a barrier after setVisible() and startCounting(). A subgroup past the last of `allRows` only helps with staging.
void prepareVisits(uint allRows) {
  uint top = firstRow() / 4u, bottom = top + ROWS / 4u - 1u;
  visibleToAny = uvec2(firstVisible[top].x, endOfVisible[bottom].w);
  visibleToAll = uvec2(firstVisible[bottom].w, endOfVisible[top].x);
  if (allRows % OWN != 0u && place.first + firstRow() >= allRows) visibleToAny = visibleToAll = uvec2(0);
  compareLayouts();
  if (!layoutsAgree || dropout.threshold > 0u) visibleToAll = uvec2(0);
}

// For MMA_K columns, from the other row `first` on.
void mask(uint which, uint first, float hidden) {
  EACH_MATRIX(n, MMA_K) {
    SumMatrix begins, ends;
    REPEAT_ACROSS_ROWS(begins, firstVisible, topOf(n));
    REPEAT_ACROSS_ROWS(ends, endOfVisible, topOf(n));
    EACH_ELEMENT(e) {
      uint other = first + columnOf(n, e);
      bool isPastBegin = other >= floatBitsToUint(begins[e]), isBeforeEnd = other < floatBitsToUint(ends[e]);
      weights[which][n][e] = mix(hidden, weights[which][n][e], isPastBegin && isBeforeEnd);
    }
  }
}

// Most tiles are interior: they need no mask, no dropout and no shared memory for their weights. They get code without
// branches, in which the driver overlaps products and exponentials. The others go a slice of MMA_K at a time.
void visitTile(uint first) {
  if (first >= visibleToAll.x && first + OTHER <= visibleToAll.y) {
    visit(first, 0u, OTHER, true);
    return;
  }
  [[dont_unroll]] for (uint offset = 0u; offset < OTHER; offset += MMA_K)
    if (first + offset + MMA_K > visibleToAny.x && first + offset < visibleToAny.y) visit(first, offset, MMA_K, false);
}

// For a workgroup that owns queries. The first tile of the range must have been fetched.
#define VISIT_KEYS(keys) \
  [[dont_unroll]] for (uint first = keys.x; first < keys.y; first += OTHER) { \
    barrier(); \
    stageOthers(); \
    barrier(); \
    if (first + OTHER < keys.y) fetchOthers(first + OTHER); \
    visitTile(first); \
  }
