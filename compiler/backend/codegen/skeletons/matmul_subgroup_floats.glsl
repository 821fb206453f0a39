// The loop of matmul_subgroup.glsl on 16-bit floats.
#define products sums

void startProducts() { EACH(i, MATRICES_M) EACH(j, MATRICES_N) sums[i][j] = SumMatrix(0.0); }
void finishProducts(Tile tile) {}
