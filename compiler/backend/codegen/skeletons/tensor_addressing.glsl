// Matrices of any size on VK_NV_cooperative_matrix2, held by a MATRIX_SCOPE, loaded from and stored to strided tensors.
layout(buffer_reference, buffer_reference_align = 16) buffer AlignedBF16 { bfloat16_t at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer AlignedF32 { float at[]; };

#define Left(rows, columns) coopmat<Operand, MATRIX_SCOPE, rows, columns, gl_MatrixUseA>
#define Right(rows, columns) coopmat<Operand, MATRIX_SCOPE, rows, columns, gl_MatrixUseB>
#define SumsOf(type, rows, columns) coopmat<type, MATRIX_SCOPE, rows, columns, gl_MatrixUseAccumulator>
#define Sums(rows, columns) SumsOf(float, rows, columns)

// A checked access gives zeros outside the tensor and stores nothing there, but is slower.
#define CLAMP_MODE(isChecked) \
  ((isChecked) ? gl_CooperativeMatrixClampModeConstantNV : gl_CooperativeMatrixClampModeUndefinedNV)
#define TENSOR(isChecked, rows, columns, pitch) \
  setTensorLayoutStrideNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, CLAMP_MODE(isChecked)), rows, columns), \
                          pitch, 1u)
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)
