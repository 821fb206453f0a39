#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Sets `index_limit` on each input whose values all index a table or name a class.
void limitIndices(ModuleOp module);
/// The least value that limitIndices allows an input: zero, unless the graph wraps or ignores negative ones.
int64_t indexMinimum(BufferOp input);

} // namespace hlx
