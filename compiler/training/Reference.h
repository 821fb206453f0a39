#pragma once

#include "compiler/ir/Model.h"

namespace hlx {

/// The loss takes this entry in, so no plan has it.
inline constexpr const char *kReferenceEntry = "reference";

/// Adds a copy of `forward` that computes what the model did before training.
void addReference(ModuleOp module);

/// Gives the frozen copies that addReference made the values of their parameters. No bytes are copied.
void attachReferenceValues(Model &model);

} // namespace hlx
