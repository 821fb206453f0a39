// The loop of matmul_subgroup.glsl on 8-bit integers, with 32-bit sums.
#include "matmul_scales.glsl"

// A matrix starts at a whole pack. Where it is only half a pack deep, as on lavapipe, each step takes two ROUNDS, and
// the second has the halves of every pack exchanged.
const uint PACK = 16u, SLICE = INT8_K < PACK ? PACK : INT8_K, ROUNDS = SLICE / INT8_K;
#define LeftOperand coopmat<int8_t, gl_ScopeSubgroup, MMA_M, INT8_K, gl_MatrixUseA>
#define RightOperand coopmat<int8_t, gl_ScopeSubgroup, INT8_K, MMA_N, gl_MatrixUseB>
#define IntegerMatrix coopmat<int, gl_ScopeSubgroup, MMA_M, MMA_N, gl_MatrixUseAccumulator>
IntegerMatrix products[MATRICES_M][MATRICES_N];

void startProducts() { EACH(i, MATRICES_M) EACH(j, MATRICES_N) products[i][j] = IntegerMatrix(0); }

// A stride of zero repeats one row or column of scales over a matrix.
void finishProducts(Tile tile) {
  stageScales(tile);
  barrier();
  EACH(i, MATRICES_M) {
    SumMatrix ofRows, ofColumns;
    coopMatLoad(ofRows, rowScales, (top() + i * MMA_M) / 4u, 0u, COLUMN_MAJOR);
    EACH(j, MATRICES_N) {
      coopMatLoad(ofColumns, columnScales, (left() + j * MMA_N) / 4u, 0u, ROW_MAJOR);
      sums[i][j] = SumMatrix(products[i][j]) * ofRows * ofColumns;
    }
  }
}
