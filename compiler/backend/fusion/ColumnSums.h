// When the gradient of a bias or of a gain is summed by the kernel that holds its terms anyway. That kernel gives the
// sums of parts of the rows, and a small one adds those up.
#pragma once

#include "compiler/backend/target/Options.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {

/// Each takes registers for all of a thread's columns.
inline constexpr size_t kMaxColumnSumsOfKernel = 3;

/// Other kernels take no other kind of reduction down their columns.
inline bool isFloatSum(ReduceOp op) { return op.getKind() == ReduceKind::Sum && isFloat(op); }

/// Whether a row kernel can hold the partial sums of `x[outer, length, inner]`, and still fill the GPU. The threads of
/// a row then take several rows in turn.
bool suitsRowKernel(ReductionSize size, const BackendOptions &options);

/// Into how many parts to cut a column sum so that a row kernel can take them. One if none is likely to.
int64_t partsForRowKernel(ReduceOp sum, const BackendOptions &options);

/// Whether the op is a product whose result has these rows and columns, and whose epilogue can sum them.
bool takesPartialSums(Operation *op, std::pair<int64_t, int64_t> terms, const BackendOptions &options);

/// Whether the op is a gradient of attention that can sum its results over their rows.
bool attentionTakesPartialSums(Operation *op, const BackendOptions &options);

/// The first stage of a column sum as `[parts, columns]`, for the product or the attention that makes its terms. Null
/// if there is none.
Value partialSumsForMatrixKernel(ReduceOp sum, const BackendOptions &options);

} // namespace hlx
