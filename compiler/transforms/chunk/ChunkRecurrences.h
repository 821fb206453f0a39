#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Replaces each `hlx.delta_rule` with matrix products on chunks of its tokens.
void chunkRecurrences(ModuleOp module);

} // namespace hlx
