// Devices compute integers in 32 bits. These checks make int64, uint64 and uint32 give the right value or a refusal.
#pragma once

#include "compiler/frontend/onnx/Graph.h"
#include "compiler/ir/interpreter/Interpreter.h"

namespace hlx::importer {

class Call;

bool isWideInteger(ElementType type);

/// Checks that `floats`, which approximate a result of this type, fit 32 bits.
void checkFits(Call &call, Value floats, ElementType type);

class WideIntegers {
public:
  /// Notes a constant, if it had to be saturated. The end of a slice or a bound means the same afterwards.
  void noteConstant(Value constant, Elements values);
  /// The true elements of a saturated constant, or null.
  const Elements *trueValuesOf(Value constant) const;
  /// Checks that none of the value's elements comes from a saturated constant.
  void checkUnsaturated(Call &call, Value value) const;

  /// Call after each node, whose ops follow `last`.
  void trace(Call &call, Operation *last, ArrayRef<Value> results, ElementType resultType);

private:
  DenseMap<Value, Elements> trueValues;
  DenseSet<Value> mayBeSaturated;
};

} // namespace hlx::importer
