#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Runs the output head, cross-entropy and their gradients on `chunkRows` rows at a time, and leaves out the rows whose
/// label is ignored. Without a size it chooses one, and leaves small logits whole. Zero leaves all of them whole.
void chunkLoss(ModuleOp module, std::optional<int64_t> chunkRows);

} // namespace hlx
