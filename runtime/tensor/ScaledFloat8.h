#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// The f32 scales of an FP8 weight are the tensor whose name is the weight's with this suffix.
inline constexpr std::string_view kScaleSuffix = ".$scale";
inline constexpr double kLargestFloat8 = 448;

/// A weight that is `values * scales`. The scales have its shape, but for one axis of size one.
struct ScaledFloat8 {
  HostTensor values, scales;
};

/// Scales each channel so that its largest magnitude is FP8's. A value that is not finite is a failure.
Result<ScaledFloat8> toScaledFloat8(const HostTensor &weight, const Shape &scaleShape);

} // namespace hlx
