// Finds results that are no numbers, so that they do not pass for an answer.
#pragma once

#include "runtime/executor/Session.h"

namespace hlx {

/// Whether a row of results has no NaN, no positive infinity, and a finite value. Models mask with negative infinity.
bool isSoundRow(std::span<const float> row);
/// The same for each row along the last axis. Integers are always sound.
bool isSound(const HostTensor &tensor);
bool isFinite(const HostTensor &tensor);

/// Whether the program's matrix products take f16, in which activations that f32 and bf16 hold can overflow.
bool computesInFloat16(const plan::Program &program);
/// "; target coopmat computes in f16 ...", to follow a failure. Empty for a program with f32's range.
std::string float16Advice(const plan::Program &program);

/// Fails for a loss that is not finite, and for an output that is not sound where the program computes in f16. With
/// f32's range such an output is the model's own answer, as for the root of a negative number.
Status checkOverflow(const Session &session, const plan::Tensor &output, const HostTensor &value);

} // namespace hlx
