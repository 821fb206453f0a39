#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// Makes the casts of one entry, so that all who want a value in one type share one cast.
class Casts {
public:
  /// `weights` holds the symbols of the parameters and the frozen weights.
  explicit Casts(const DenseSet<mlir::Attribute> &weights) : weights(weights) {}

  /// Whether the value is a weight, or a view of one.
  bool isWeight(Value value) const;

  /// cast(value), or the value if it has that element type.
  Value of(Value value, Type element);
  /// view(cast(x)) for a value that is view(x). There the cast joins the kernel that made x, and one stored copy serves
  /// all views of it.
  Value underViews(Value value, Type element);

private:
  const DenseSet<mlir::Attribute> &weights;
  DenseMap<std::pair<Value, Type>, Value> casts, castViews;
};

} // namespace hlx
