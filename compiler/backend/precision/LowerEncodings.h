#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Replaces the op by a cast and, if it has scales, by multiplications.
void lowerDequantize(DequantizeOp op);

/// Does so throughout the module.
void lowerEncodings(ModuleOp module);

} // namespace hlx
