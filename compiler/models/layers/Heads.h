// What turns the last layer's `[B, S, width]` into logits.
#pragma once

#include "compiler/models/layers/LayerBuilder.h"

namespace hlx::transformer {

/// `[B, S, vocabulary]`
Value tokenLogits(LayerBuilder &layer, Value hidden, Value tokenTable);
/// `[B, classes]`
Value classLogits(LayerBuilder &layer, const Classifier &classifier, Value hidden, Value tokenIds);

} // namespace hlx::transformer
