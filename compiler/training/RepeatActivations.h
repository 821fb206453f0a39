#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// The backward pass needs an activation's input for its slope, and its result for the next layer's weight gradient.
/// This computes the result again beside the slope, where it costs only a store, so that the forward pass keeps one
/// tensor instead of two. It does so only if all of them have `fewestElements`. Expects a simplified module.
void repeatActivations(ModuleOp module, int64_t fewestElements);

} // namespace hlx
