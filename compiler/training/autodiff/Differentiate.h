#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// Reverse-mode differentiation. Appends the ops that compute `seed * d(loss)/d(input)` for each input, where `loss`
/// and `seed` are scalars, and returns them; an input on which the loss does not depend gets null. Each new op has the
/// location of the op that it differentiates. An op on the way that has neither a rule nor the trait NoGradient is an
/// error.
FailureOr<SmallVector<Value>> differentiate(Builder &builder, Value loss, Value seed, ValueRange inputs);

} // namespace hlx
