// A thread can reach its elements of a matrix, but which they are is the driver's choice. Only matrices of one type are
// sure to lie alike. So whatever belongs to a row or to a column, even its number, is loaded as a matrix too, with a
// stride of zero. `array` has four such values in each element.
#define REPEAT_ACROSS_ROWS(matrix, array, first) coopMatLoad(matrix, array, (first) / 4u, 0u, COLUMN_MAJOR)
#define REPEAT_DOWN_COLUMNS(matrix, array, first) coopMatLoad(matrix, array, (first) / 4u, 0u, ROW_MAJOR)

// The numbers 0 to 15, as integers and as operands.
shared uvec4 counting[4], countingOperands[2];
SumMatrix rowNumbers, columnNumbers;

void startCounting() {
  uint thread = gl_LocalInvocationIndex;
  vec4 first = 8.0 * float(thread) + vec4(0, 1, 2, 3);
  if (thread < 4u) counting[thread] = 4u * thread + uvec4(0, 1, 2, 3);
  if (thread < 2u) countingOperands[thread] = uvec4(packOperands(first), packOperands(first + 4.0));
}

// They are loaded again where they are needed, so that they hold no registers in between.
void loadCoordinates() {
  REPEAT_ACROSS_ROWS(rowNumbers, counting, 0u);
  REPEAT_DOWN_COLUMNS(columnNumbers, counting, 0u);
}
uint rowOf(uint n, uint e) { return topOf(n) + floatBitsToUint(rowNumbers[e]); }
uint columnOf(uint n, uint e) { return n / DOWN * MMA_N + floatBitsToUint(columnNumbers[e]); }

// Whether a left operand lies as sums do, which it does on NVIDIA's GPUs.
bool layoutsAgree;
// The weights, as the left operand of the next product. The skeleton makes them OPERAND_GAIN times too large, which costs
// nothing inside exp().
LeftMatrix factors[DOWN * OTHER / MMA_K];

void compareLayouts() {
  LeftMatrix rows, columns;
  layoutsAgree = MMA_N == MMA_K && rows.length() == rowNumbers.length();
  if (!layoutsAgree) return;
  loadCoordinates();
  REPEAT_ACROSS_ROWS(rows, countingOperands, 0u);
  REPEAT_DOWN_COLUMNS(columns, countingOperands, 0u);
  uint differences = 0u;
  EACH_ELEMENT(e) differences |= uint(float(rows[e])) ^ floatBitsToUint(rowNumbers[e]) |
                                 uint(float(columns[e])) ^ floatBitsToUint(columnNumbers[e]);
  layoutsAgree = subgroupAll(differences == 0u);
}

// If the layouts agree.
void copyToFactors(uint which, uint columns) {
  EACH(n, DOWN * columns / MMA_K) EACH_EVEN_ON_CPU(word, uint(weights[0][0].length()) / 2u) {
    OperandPair pair = operandsOfWord(packGainedPair(vec2(weights[which][n][2u * word], weights[which][n][2u * word + 1u])));
    factors[n][2u * word] = pair.x;
    factors[n][2u * word + 1u] = pair.y;
  }
}

// If they do not: the first slice passes through the strips.
void passToFactors(uint which) {
  const uint PACKS = MMA_K / 8u, TURNS = CEIL_DIV(ROWS * PACKS, SUBGROUP);
  syncSubgroup();
  EACH_MATRIX(n, MMA_K)
    coopMatStore(weights[which][n], staged, stripOf(topOf(n)) + n / DOWN * MMA_N / 4u, STRIP_PITCH, ROW_MAJOR);
  syncSubgroup();
  uvec4 packs[TURNS];
  EACH(turn, TURNS) {
    uint index = (turn * SUBGROUP + gl_SubgroupInvocationID) % (ROWS * PACKS);
    uint at = stripOf(firstRow() + index / PACKS) + index % PACKS * 2u;
    vec4 low = uintBitsToFloat(staged[at]), high = uintBitsToFloat(staged[at + 1u]);
    packs[turn] = uvec4(packGainedPair(low.xy), packGainedPair(low.zw), packGainedPair(high.xy), packGainedPair(high.zw));
  }
  syncSubgroup();
  EACH(turn, TURNS) {
    uint index = turn * SUBGROUP + gl_SubgroupInvocationID;
    if (index < ROWS * PACKS) staged[stripOf(firstRow() + index / PACKS) + index % PACKS] = packs[turn];
  }
  syncSubgroup();
  EACH(i, DOWN) coopMatLoad(factors[i], staged, stripOf(topOf(i)), STRIP_PITCH, ROW_MAJOR);
}

// Gives each of the subgroup's rows to one of its threads.
#define EACH_OWN_ROW(row) \
  for (uint row = firstRow() + gl_SubgroupInvocationID; row < firstRow() + ROWS; row += SUBGROUP)

// Leaves one matrix for each MMA_M rows in the strips, where a thread can read a whole row.
#define STORE_IN_STRIPS(matrices) \
  syncSubgroup(); \
  EACH(i, DOWN) coopMatStore(matrices[i], staged, stripOf(topOf(i)), STRIP_PITCH, ROW_MAJOR); \
  syncSubgroup();
vec4 vectorInStrip(uint row, uint vector) { return uintBitsToFloat(staged[stripOf(row) + vector]); }
