// Muon (Jordan et al., 2024) moves a matrix along its momentum with all singular values set to about one.
#pragma once

#include "compiler/training/ParameterGroups.h"

namespace hlx {

/// The parameters that are matrices, or stacks of them, and that only products read, but for the output heads. Call it
/// before the backward graph is added.
DenseSet<Operation *> findHiddenMatrices(ModuleOp module);

/// For the flat `momentum` of a group, the direction of each of its `matrices`, and zeros behind them. It has about
/// the root mean square of AdamW's, so that one learning rate serves both.
Value muonDirections(Builder &b, Value momentum, ArrayRef<MatrixRun> matrices);

} // namespace hlx
