// What must hold for a result to be right: an index names a row, and a 64-bit integer fits the 32 bits in which it is
// computed. A check is proved at compile time, or refuses the model, or else is left to the device.
#pragma once

#include "compiler/frontend/onnx/Graph.h"
#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/ValueRanges.h"
#include "compiler/ir/interpreter/Interpreter.h"

namespace hlx::importer {

class RangeChecks {
public:
  /// `problem` says what it means if an element of `value` is outside the range.
  void add(const Node &node, Value value, Interval range, const std::string &problem);
  /// Makes the checks since the last call count only if one of these results is used.
  void finishNode(ArrayRef<Value> results);

  /// Refuses what fails already, and writes a flag for each check that depends on the data. Call it after limitIndices,
  /// whose limits prove most checks.
  void emit(ModuleEditor &editor, EntryOp entry, ConstantEvaluator &constants) const;

  /// Within a branch that the data chooses, whether it is taken. Else null.
  Value guard;

private:
  struct Check {
    Value value, guard;
    Interval range;
    std::string message;
    SmallVector<Value, 1> results;
  };

  std::vector<Check> checks;
  size_t finished = 0;
};

} // namespace hlx::importer
