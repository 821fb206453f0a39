#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// For each row, whether its label names a class.
Value isScored(Builder &builder, CrossEntropyOp op);

/// Replaces a composite by simpler ops that compute in f32, and erases it. Softmax, norm and cross-entropy become
/// last-axis reductions, broadcasts and elementwise ops. Attention keeps an `hlx.softmax`.
void decomposeOp(Operation *op);

/// Leaves no composite in the module.
void decompose(ModuleOp module);

} // namespace hlx
