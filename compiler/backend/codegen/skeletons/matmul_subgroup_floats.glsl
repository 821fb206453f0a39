// The loop of matmul_subgroup.glsl on 16-bit floats.
const uint PACK = 8u, SLICE = MMA_K, ROUNDS = 1u;
#define LeftOperand LeftMatrix
#define RightOperand RightMatrix
#define products sums

void startProducts() { EACH(i, MATRICES_M) EACH(j, MATRICES_N) sums[i][j] = SumMatrix(0.0); }
void finishProducts(Tile tile) {}
