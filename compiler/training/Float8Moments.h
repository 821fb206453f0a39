// An optimizer's moments in 8 bits: FP8 E4M3 codes, with a scale for each block of a parameter group.
#pragma once

#include "compiler/training/ParameterGroups.h"

namespace hlx {

/// The values in f32, as `[blocks, kGroupBlock]`.
Value readFloat8(Builder &b, const Float8Buffers &buffers);

struct Float8Rounding {
  /// Uniform in [0, 1), for each value. A moment changes by less in a step than lies between two codes, so it would
  /// never move if it were rounded to the nearest.
  Value noise;
  /// For a value that others are divided by: rounds none down to zero.
  bool staysPositive = false;
};

/// Stores `[blocks, kGroupBlock]` values if the scalar `condition` holds, and else keeps the old bits.
void writeFloat8(Builder &b, const Float8Buffers &buffers, Value values, Float8Rounding rounding, Value condition);

} // namespace hlx
