#pragma once

#include "compiler/ir/Builder.h"

namespace hlx::patterns {

/// What a chain of reshapes, transposes, broadcasts and constant factors does to the value at its start. Exporters
/// write one layout in many ways, and all of them give the same view.
struct StridedView {
  /// A run of `size` steps through the base. A stride of zero repeats.
  struct Step {
    int64_t size, stride;
  };
  using Steps = SmallVector<Step, 6>;

  Value base;
  /// The view's elements in row-major order, outermost step first. No step has size one.
  Steps steps;
  double factor = 1;

  /// With `takesFactors`, the chain may multiply floats by constants.
  static StridedView of(Value value, bool takesFactors = false);

  /// The steps of each axis, if the axes of `shape` cut them evenly.
  std::optional<SmallVector<Steps>> axes(ArrayRef<int64_t> shape) const;
  /// The view of the same base with these axes.
  StridedView withAxes(ArrayRef<Steps> axes) const;
  /// Whether it reads the base from first to last, repeats aside.
  bool keepsOrder() const;

  /// The view without its factor, in as few ops as will do.
  Value build(Builder &b, ArrayRef<int64_t> shape) const;
  /// Likewise, but a transpose moves up through the ops that compute the base if it cancels another there.
  Value buildCancelling(Builder &b, ArrayRef<int64_t> shape) const;
};

/// The same values with size one along each axis that only repeats them.
Value withoutRepeats(Builder &b, Value value);

} // namespace hlx::patterns
