#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Removes dead and repeated ops, folds constants and brings views and arithmetic into one form, in linear time.
/// Afterwards the only empty values are constants that are written directly. Kernel regions are left alone.
void simplify(ModuleOp module);
void simplify(EntryOp entry);

/// Simplifies, and also moves each reshape that adds axes past the elementwise ops and norms that follow it. A model
/// that reshapes around every matrix product then computes on matrices throughout. This hides the shapes that
/// exporters wrote, so it runs after their patterns are recognised.
void sinkReshapes(ModuleOp module);

} // namespace hlx
