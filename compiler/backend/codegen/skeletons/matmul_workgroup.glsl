// C = A x B with bf16 operands and f32 sums, on VK_NV_cooperative_matrix2. The driver lays the tile out over the
// workgroup and pipelines the loads. It does so within an unrolled stretch of STAGES steps along K.
// matmul_workgroup_epilogue.glsl explains EPILOGUE.
#include "matmul_tile.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer AlignedBF16 { bfloat16_t at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer AlignedF32 { float at[]; };

#define Left(rows, columns) coopmat<Operand, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseA>
#define Right(rows, columns) coopmat<Operand, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseB>
#define SumsOf(type, rows, columns) coopmat<type, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseAccumulator>
#define Sums(rows, columns) SumsOf(float, rows, columns)

// A checked access gives zeros outside the tensor and stores nothing there, but is slower.
#define CLAMP_MODE(isChecked) \
  ((isChecked) ? gl_CooperativeMatrixClampModeConstantNV : gl_CooperativeMatrixClampModeUndefinedNV)
#define TENSOR(isChecked, rows, columns, pitch) \
  setTensorLayoutStrideNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, CLAMP_MODE(isChecked)), rows, columns), \
                          pitch, 1u)
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)

#define STEP(isChecked, depth) { \
  Left(TILE_M, TILE_K) a; \
  Right(TILE_K, TILE_N) b; \
  if (A_DEPTH_MAJOR) coopMatLoadTensorNV(a, A_TENSOR, A_OFFSET(tile.batchA), \
      sliceTensorLayoutNV(TENSOR(isChecked, K, M, A_PITCH), depth, TILE_K, tile.row, TILE_M), TRANSPOSED); \
  else coopMatLoadTensorNV(a, A_TENSOR, A_OFFSET(tile.batchA), \
      sliceTensorLayoutNV(TENSOR(isChecked, M, K, A_PITCH), tile.row, TILE_M, depth, TILE_K)); \
  if (B_DEPTH_MAJOR) coopMatLoadTensorNV(b, B_TENSOR, B_OFFSET(tile.batchB), \
      sliceTensorLayoutNV(TENSOR(isChecked, K, N, B_PITCH), depth, TILE_K, tile.column, TILE_N)); \
  else coopMatLoadTensorNV(b, B_TENSOR, B_OFFSET(tile.batchB), \
      sliceTensorLayoutNV(TENSOR(isChecked, N, K, B_PITCH), tile.column, TILE_N, depth, TILE_K), TRANSPOSED); \
  sums = coopMatMulAdd(a, b, sums); \
}

#define OUTPUT_TILE(isChecked, pitch) \
  sliceTensorLayoutNV(TENSOR(isChecked, M, N, pitch), tile.row, TILE_M, tile.column, TILE_N)

#define LOAD_INPUT(name, type) \
  SumsOf(type, TILE_M, TILE_N) name##Stored; \
  if (isWhole) \
    coopMatLoadTensorNV(name##Stored, name##_TENSOR, name##_OFFSET(tile.batch), OUTPUT_TILE(false, name##_PITCH)); \
  else \
    coopMatLoadTensorNV(name##Stored, name##_TENSOR, name##_OFFSET(tile.batch), OUTPUT_TILE(true, name##_PITCH)); \
  Sums(TILE_M, TILE_N) name = Sums(TILE_M, TILE_N)(name##Stored);

#define STORE_RESULT(name, type) { \
  Sums(TILE_M, TILE_N) computed; \
  coopMatPerElementNV(computed, sums, name, tile.batch, tile.row, tile.column INPUTS); \
  SumsOf(type, TILE_M, TILE_N) stored = SumsOf(type, TILE_M, TILE_N)(computed); \
  if (isWhole) \
    coopMatStoreTensorNV(stored, name##_TENSOR, name##_OFFSET(tile.batch), OUTPUT_TILE(false, name##_PITCH)); \
  else \
    coopMatStoreTensorNV(stored, name##_TENSOR, name##_OFFSET(tile.batch), OUTPUT_TILE(true, name##_PITCH)); \
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  Tile tile = locateTile();
  bool isWhole = (M % TILE_M == 0u || tile.row + TILE_M <= M) && (N % TILE_N == 0u || tile.column + TILE_N <= N);
  Sums(TILE_M, TILE_N) sums = Sums(TILE_M, TILE_N)(0.0);

  uint steps = K / TILE_K, checkedFrom = 0u;
  if (isWhole) {
    [[dont_unroll]] for (uint stretch = 0u; stretch < steps / STAGES; ++stretch)
      EACH(i, STAGES) STEP(false, (stretch * STAGES + i) * TILE_K)
    [[dont_unroll]] for (uint i = steps / STAGES * STAGES; i < steps; ++i) STEP(false, i * TILE_K)
    checkedFrom = steps * TILE_K;
  }
  [[dont_unroll]] for (uint depth = checkedFrom; depth < K; depth += TILE_K) STEP(true, depth)
  EPILOGUE
}
