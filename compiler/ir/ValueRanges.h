// Bounds for the elements of each value, by interval arithmetic.
#pragma once

#include "compiler/ir/ModuleEditor.h"

namespace hlx {

/// Both ends count.
struct Interval {
  double low, high;

  bool contains(Interval other) const { return other.low >= low && other.high <= high; }
};

class ValueRanges {
public:
  /// An input counts as within its index limits, which the executor checks.
  ValueRanges(const ModuleEditor &editor, EntryOp entry);

  Interval of(Value value) const;

private:
  std::optional<Interval> infer(Operation *op) const;
  Interval spanning(ValueRange values) const;

  const ModuleEditor &editor;
  DenseMap<Value, Interval> known;
};

} // namespace hlx
