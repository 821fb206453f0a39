// Chooses the scales and levels of blocks.
#pragma once

#include "runtime/tensor/BlockLayouts.h"

namespace hlx::blocks {

/// The values that are quantised together: one long block, or eight short ones.
using Stretch = std::array<float, kLongBlock>;

void quantize(const Stretch &values, Q8_0 (&blocks)[8]);
void quantize(const Stretch &values, Q4_0 (&blocks)[8]);
void quantize(const Stretch &values, Q6_K (&blocks)[1]);
void quantize(const Stretch &values, Q5_K (&blocks)[1]);
void quantize(const Stretch &values, Q4_K (&blocks)[1]);

} // namespace hlx::blocks
