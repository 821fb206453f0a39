#pragma once

#include "compiler/models/layers/LayerBuilder.h"

namespace hlx::transformer {

/// What a model reads, each `[B, S]`. Only the ids are always there.
struct Tokens {
  Value ids, mask, types;
  /// See step::kRecordStarts.
  Value recordStarts;
};

Value readTokenTable(LayerBuilder &layer);
/// `[B, S, width]`: the sum of the rows of each token, its type and its position.
Value embed(LayerBuilder &layer, Value tokenTable, const Tokens &tokens);

} // namespace hlx::transformer
