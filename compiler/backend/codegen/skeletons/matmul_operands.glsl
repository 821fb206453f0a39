// The matrices that a product multiplies, and the elements in a PACK and in a SLICE of K.
#ifdef INT8
// A matrix starts at a whole pack. Where it is only half a pack deep, as on lavapipe, each step takes two ROUNDS, and
// the second has the halves of every pack exchanged.
const uint PACK = 16u, SLICE = INT8_K < PACK ? PACK : INT8_K, ROUNDS = SLICE / INT8_K;
#define LeftOperand coopmat<int8_t, gl_ScopeSubgroup, MMA_M, INT8_K, gl_MatrixUseA>
#define RightOperand coopmat<int8_t, gl_ScopeSubgroup, INT8_K, MMA_N, gl_MatrixUseB>
#else
const uint PACK = 8u, SLICE = MMA_K, ROUNDS = 1u;
#define LeftOperand LeftMatrix
#define RightOperand RightMatrix
#endif
