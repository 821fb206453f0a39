// One module serves every vendor: the executor sets these for the device's matrix shape.
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint MMA_M = 16;
layout(constant_id = 2) const uint MMA_N = 16;
layout(constant_id = 3) const uint MMA_K = 16;
layout(constant_id = 4) const uint SUBGROUP = 32;
#define LeftMatrix coopmat<Operand, gl_ScopeSubgroup, MMA_M, MMA_K, gl_MatrixUseA>
#define RightMatrix coopmat<Operand, gl_ScopeSubgroup, MMA_K, MMA_N, gl_MatrixUseB>
#define SumMatrix coopmat<float, gl_ScopeSubgroup, MMA_M, MMA_N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor
