#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx::gguf {

/// Reorders a tensor's rows or columns in runs: each stretch of `[outer, inner, run]` becomes `[inner, outer, run]`.
struct Regrouping {
  int64_t outer = 1, inner = 1, run = 1;
  /// How many rows stay where they are, before the first stretch.
  int64_t start = 0;
  bool movesColumns = false;

  Regrouping inverse() const { return {inner, outer, run, start, movesColumns}; }
  /// Blocks move whole. If the runs would cut them, the result is in Q8_0, or in f32 where they would cut those too.
  HostTensor applyTo(const HostTensor &tensor) const;
};

} // namespace hlx::gguf
