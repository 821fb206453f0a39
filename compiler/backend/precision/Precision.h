#pragma once

#include "compiler/backend/target/Options.h"

namespace hlx {

/// On a 16-bit target, narrows matrix operands and the activations between them. Residuals, statistics, masks and
/// whatever is written to a buffer stay f32.
void assignPrecision(ModuleOp module, const BackendOptions &options);

/// Replaces each cast of a weight to `narrow` by a read of a narrow buffer: a copy that `prepare` and `update` keep
/// current for a parameter, and the buffer itself for a frozen weight that nothing needs in f32.
void storeNarrowWeights(ModuleOp module, Type narrow);

} // namespace hlx
