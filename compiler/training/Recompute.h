#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Trades time for memory in the `gradients` entry. The forward pass is cut into segments where few bytes are live,
/// which in a transformer is between blocks. Only what crosses a cut is kept, and the backward pass computes the rest
/// of a segment again when it gets there. Expects a simplified module.
void recompute(ModuleOp module);

} // namespace hlx
