#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Finds norms, activations, softmax and attention in the forms that exporters write, and puts composites in their
/// place. What it does not find stays as it is. It expects a simplified module, and leaves work for another simplify.
LogicalResult recognise(ModuleOp module);

/// Whether the first output of a recognised module is `[B, S, V]` for tokens `[B, S]`, and depends on no later token.
bool isCausal(ModuleOp module);

/// Turns products with a matrix gathered for each row into grouped products. It hides which token a row belongs to,
/// so it runs after isCausal.
void groupExperts(ModuleOp module);

} // namespace hlx
