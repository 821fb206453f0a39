// The loop of matmul_subgroup.glsl on 8-bit integers, with 32-bit sums.
#include "matmul_scales.glsl"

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
