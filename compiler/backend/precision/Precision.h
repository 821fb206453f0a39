#pragma once

#include "compiler/backend/target/Options.h"

namespace hlx {

/// On a 16-bit target, gives that type to matrix operands and the activations between them. Residuals, statistics,
/// masks and whatever is written to a buffer stay f32.
void assignPrecision(ModuleOp module, const BackendOptions &options);

/// Replaces each cast of a weight to `operandType` by a read of a buffer of that type: a copy that `prepare` and
/// `update` keep current for a parameter, and the buffer itself for a frozen weight.
void storeOperandWeights(ModuleOp module, Type operandType);

/// Ends the name of such a copy.
inline constexpr const char *kOperandCopySuffix = ".operand";

/// Makes the products of activations and weights work on 8-bit integers. Runs after precision is assigned.
void quantizeProducts(ModuleOp module);

/// Moves the rounding of frozen weights out of the step, where that takes no more memory.
void prepareFrozenWeights(ModuleOp module);

} // namespace hlx
