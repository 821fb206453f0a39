#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// The contributions to each value's gradient. They are summed only once all are known, since some combine into
/// something cheaper than a sum.
class Adjoints {
public:
  /// `active` holds the values that need a gradient.
  Adjoints(Builder &builder, const DenseSet<Value> &active) : b(builder), active(active) {}

  bool needs(Value value) const { return active.contains(value); }
  bool has(Value value) const { return pending.contains(value); }

  /// Builds and adds a contribution, if the value needs one.
  void add(Value value, llvm::function_ref<Value()> contribution);
  /// Adds `updates` at `indices` of the value, seen as a table of shape `[B, V, C]`.
  void addRows(Value value, ArrayRef<int64_t> table, Value indices, Value updates);
  /// Hands the contributions to a reshape on to its input, unsummed.
  void forward(ReshapeOp reshape);
  /// The sum of a value's contributions, or null.
  Value take(Value value);

private:
  struct Rows {
    Dims table;
    Value indices, updates;
    Location location;
  };
  struct Contributions {
    SmallVector<Value, 2> dense;
    SmallVector<Rows, 0> rows;
  };

  void joinPads(SmallVector<Value, 2> &terms);
  Value sum(SmallVector<Value, 2> terms);

  Builder &b;
  const DenseSet<Value> &active;
  DenseMap<Value, Contributions> pending;
};

} // namespace hlx
