// When the gradient of a bias or of a gain is summed by the row kernel that holds its terms anyway. The threads of a
// row then take several rows in turn, and keep a partial sum of each of their columns.
#pragma once

#include "compiler/backend/target/Options.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {

/// Each takes registers for all of a thread's columns.
inline constexpr size_t kMaxColumnSumsOfRowKernel = 3;

/// Whether a row kernel can hold the partial sums of `x[outer, length, inner]`, and still fill the GPU.
bool suitsRowKernel(ReductionSize size, const BackendOptions &options);

/// Into how many parts to cut a column sum so that a row kernel can take them. One if none is likely to.
int64_t partsForRowKernel(ReduceOp sum, const BackendOptions &options);

} // namespace hlx
