// The epilogue of matmul_workgroup.glsl is a hook for each result, which the driver calls on every element of the tile.
// Tensors that it reads in step with the product are loaded as tiles too, and their elements are further parameters.
// For `result0 = product + input2`, the generator prints:
//
//   float result0(EPILOGUE_PARAMETERS, const in float input2) {
//     uint i1 = ROW_IN_RESULT, i2 = COLUMN_IN_RESULT;
//     return sum + input2;
//   }
//   #define INPUTS , input2
//   #define EPILOGUE LOAD_INPUT(input2, float) STORE_RESULT(result0, float)
//
// `row` and `column` count within the tile, and `i0` is the batch.
#define EPILOGUE_PARAMETERS const in uint row, const in uint column, const in float sum, \
                            const in uint i0, const in uint firstRow, const in uint firstColumn

// Elements past the edge of the result are not stored, but what they load must lie inside its tensor.
#ifdef HAS_PARTIAL_ROWS
#define ROW_IN_RESULT min(firstRow + row, M - 1u)
#else
#define ROW_IN_RESULT (firstRow + row)
#endif
#ifdef HAS_PARTIAL_COLUMNS
#define COLUMN_IN_RESULT min(firstColumn + column, N - 1u)
#else
#define COLUMN_IN_RESULT (firstColumn + column)
#endif
