// The rounding of attention's results to 8 bits, inside its kernel. attention_rounding.glsl says how.
#pragma once

#include "compiler/backend/codegen/Shader.h"

namespace hlx {

/// Adds the scratch that counts the finished heads of each tile of rows, and a first dispatch that clears it.
Memory addArrivalCounters(const KernelContext &context, KernelCode &code);

/// For the last dispatch, which has one of `threads` for each matrix shape.
void describeRounding(Shader &shader, const Memory &counters, ArrayRef<int64_t> threads);

} // namespace hlx
