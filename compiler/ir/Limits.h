// What the kernels can take. Legalization rewrites whatever lies beyond.
#pragma once

#include <cstdint>

namespace hlx {

/// The candidates of a top-k kernel must fit in 16 KiB of shared memory.
inline constexpr int64_t kMaxTopK = 1024;

/// So must two tiles of an attention kernel, with four rows each.
inline constexpr int64_t kMaxHeadSize = 512;

/// Kernels index with 32 bits.
inline constexpr int64_t kMaxElements = (int64_t(1) << 32) - (1 << 20);

} // namespace hlx
