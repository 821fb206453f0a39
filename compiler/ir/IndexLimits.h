#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Sets `index_limit` on each input whose values all index a table or name a class, and
/// `index_minimum` where the graph wraps or ignores negative ones.
void limitIndices(ModuleOp module);
} // namespace hlx
