#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// `[..., n] -> [..., length]`: element `i` is the sum of the elements before `i`. It takes `n * length` additions.
inline Value sumsBefore(Builder &b, Value values, int64_t length) {
  Dims square{length, shapeOf(values).back()};
  Value isBefore = b.compare(Predicate::Lt, b.iota(square, 1), b.iota(square, 0));
  return b.sum(b.select(isBefore, b.unsqueeze(values, -2), 0.0), {-1});
}

} // namespace hlx
