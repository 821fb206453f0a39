// The sliding windows of convolutions and pools. Channels come last, so that neighbours in a window are neighbours in
// memory.
#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// How windows slide along one spatial axis. `before` and `after` are its padding.
struct Sliding {
  int64_t size, taps, stride, dilation, before, after;
  int64_t count = 0;

  int64_t span() const { return (taps - 1) * dilation + 1; }
  /// From the start of the first window to the end of the last.
  int64_t reach() const { return (count - 1) * stride + span(); }
  /// How far the last window ends past the input. With `ceil_mode` it may pass the padding too.
  int64_t overhang() const { return std::max<int64_t>(reach() - before - size, 0); }
};

SmallVector<Sliding> slidingsOf(ConvolutionOp op);

/// `[N, sizes..., C]` with zeros where the windows reach past it. A negative `before` cuts it instead.
Value padForWindows(Builder &b, Value input, ArrayRef<Sliding> axes);

/// A padded `[N, sizes..., C]` as `[N, counts..., all taps, C]`, by views alone.
Value windowsOf(Builder &b, Value padded, ArrayRef<Sliding> axes);

/// `[N, sizes..., C]` and `[F, taps..., C / groups]` give `[N, counts..., F]`, as a product with the windows.
Value multiplyWindows(Builder &b, Value input, Value filters, ArrayRef<Sliding> axes, int64_t groups = 1);

} // namespace hlx
