#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Lets a causal model without a KV cache generate by running `forward` again for every token. A module whose first
/// output is not `[batch, sequence, vocabulary]` floats is left as it is.
LogicalResult addWindowGeneration(ModuleOp module);

} // namespace hlx
