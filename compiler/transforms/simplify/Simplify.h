#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// Removes dead and repeated ops, folds constants and brings views and arithmetic into one form, in linear time.
/// Afterwards the only empty values are constants that are written directly. Kernel regions are left alone.
void simplify(ModuleOp module);
void simplify(EntryOp entry);

/// Simplifies, and also moves each reshape that adds axes past the elementwise ops and norms that follow it. A model
/// that reshapes around every matrix product then computes on matrices throughout. This hides the shapes that
/// exporters wrote, so it runs after their patterns are recognised.
void sinkReshapes(ModuleOp module);

/// One slice for two of the same tensor that follow each other along the axis. Otherwise null.
Value joinSlices(Builder &b, Value first, Value second, int64_t axis);

} // namespace hlx
