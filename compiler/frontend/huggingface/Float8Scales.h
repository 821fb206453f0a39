#pragma once

#include "compiler/frontend/huggingface/Folder.h"

namespace hlx::huggingface {

/// Puts the scales of the folder's FP8 weights into the form of weights/StoredValues.h, and sets aside those of
/// activations and caches, which HLX does not round.
Status adoptFloat8Scales(Folder &folder);

} // namespace hlx::huggingface
