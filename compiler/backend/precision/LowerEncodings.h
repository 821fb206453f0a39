#pragma once

#include "compiler/backend/target/Target.h"

namespace hlx {

/// Replaces the op by a cast and, if it has scales, by multiplications.
void lowerDequantize(DequantizeOp op);

/// Does so for the float types that the target can load. Every other `hlx.dequantize` is left with one user, so that
/// no decoded weight lasts from the forward pass to the backward pass.
void lowerEncodings(ModuleOp module, Target target);

} // namespace hlx
