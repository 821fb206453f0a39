#pragma once

#include "compiler/ir/Builder.h"
#include "compiler/models/Config.h"

namespace hlx::transformer {

/// The angle per position of each of a head's `headSize / 2` pairs.
std::vector<double> rotaryFrequencies(const Rotary &rotary, int64_t headSize);

/// Both `[positions, headSize / 2]`.
struct RotaryTable {
  Value cosines, sines;
};

/// Constants computed in float64, because a GPU's sine of a large f32 angle is far off.
RotaryTable rotaryTable(Builder &b, const Rotary &rotary, int64_t headSize, int64_t positions);

/// Turns the pairs `(i, i + headSize / 2)` of `[B, S, H, headSize]` by the S rows of a table.
Value rotate(Builder &b, Value heads, const RotaryTable &table);

} // namespace hlx::transformer
