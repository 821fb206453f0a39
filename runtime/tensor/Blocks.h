// Element types that store a run of values together, as GGUF does. BlockLayouts.h has their bytes.
#pragma once

#include "runtime/plan/ElementType_generated.h"

#include <cstddef>

namespace hlx {

using plan::ElementType;

struct BlockFormat {
  /// Values in a block: 32 or 256.
  size_t length;
  size_t bytes;
  /// `count` is a number of values, and a multiple of `length`. The blocks need not be aligned.
  void (*decode)(const std::byte *blocks, size_t count, float *values);
  /// Null for a format that is only read. No value's magnitude may pass kLargestBlockValue.
  void (*encode)(const float *values, size_t count, std::byte *blocks);
};

/// Scales are stored in f16.
inline constexpr float kLargestBlockValue = 65504;

inline bool isBlockType(ElementType type) { return type > ElementType::Bool; }
/// Only for a block type.
const BlockFormat &blockFormat(ElementType type);

} // namespace hlx
