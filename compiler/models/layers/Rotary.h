#pragma once

#include "compiler/ir/Builder.h"
#include "compiler/models/Config.h"

namespace hlx::transformer {

/// Both `[positions, pairs]`, or `[B, positions, pairs]` where the rows of a batch turn differently.
struct RotaryTable {
  Value cosines, sines;
};

/// The angle per position of each pair. `isLongText` chooses between LongRoPE's two sets of divisors.
std::vector<double> rotaryFrequencies(const Rotary &rotary, bool isLongText);

/// Constants computed in float64, because a GPU's sine of a large f32 angle is far off.
RotaryTable rotaryTable(Builder &b, const Rotary &rotary, int64_t positions, bool isLongText);

/// Turns the pairs of `[B, S, H, headSize]` by the S rows of a table. Later elements stay as they are.
Value rotate(Builder &b, Value heads, const RotaryTable &table, bool interleaved);

} // namespace hlx::transformer
