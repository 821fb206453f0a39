#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// The maximum goes first, or large logits would round the result.
inline Value logSoftmax(Builder &b, Value input, int64_t axis) {
  Value shifted = b.sub(input, b.stopGradient(b.reduce(ReduceKind::Max, input, axis, true)));
  return b.sub(shifted, b.unary(UnaryKind::Log, b.sum(b.unary(UnaryKind::Exp, shifted), axis, true)));
}

} // namespace hlx
