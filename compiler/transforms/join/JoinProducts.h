#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Makes one product of those that multiply one input by several trained weights, where that moves fewer bytes. It runs
/// before differentiation, so that the gradients' products are joined too.
void joinProducts(ModuleOp module);

} // namespace hlx
