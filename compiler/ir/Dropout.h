#pragma once

#include "compiler/ir/ModuleEditor.h"

namespace hlx {

/// Dropout at a rate that is a scalar of the graph. Axis 0 of the input counts examples.
Value dropoutAt(ModuleEditor &editor, Builder &builder, Value input, Value rate);

} // namespace hlx
