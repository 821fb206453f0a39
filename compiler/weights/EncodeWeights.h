#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx {

/// Freezes the matrices that are multiplied by or gathered from, and stores them as f16, or as FP8 with an f32 scale
/// for each output channel. For a module without gradients.
LogicalResult narrowWeights(Model &model, StorageType type);

} // namespace hlx
