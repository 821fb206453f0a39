// One function for each kind of mixer and feed-forward. Each maps `[B, S, width]` to the same shape.
#pragma once

#include "compiler/models/layers/LayerBuilder.h"

namespace hlx::transformer {

Value buildBranch(LayerBuilder &layer, const Attention &attention, Value input);
Value buildBranch(LayerBuilder &layer, const ValueOutput &projections, Value input);
Value buildBranch(LayerBuilder &layer, const GatedDeltaNet &net, Value input);

Value buildBranch(LayerBuilder &layer, const Mlp &mlp, Value input);
Value buildBranch(LayerBuilder &layer, const Experts &experts, Value input);

} // namespace hlx::transformer
