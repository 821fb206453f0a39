#pragma once

#include "compiler/frontend/onnx/Graph.h"
#include "compiler/ir/interpreter/Interpreter.h"

namespace hlx::importer {

struct Operand;

/// A NonZero of the data gives a list of unknown length, which is padded to the longest that it can be. That is right
/// if the entries never meet, nothing computes with the length, and all ends in scatters, which can skip the padding.
/// A mixture of experts that loops over its experts is such a graph. Any other is refused.
class PaddedLists {
public:
  struct List {
    std::string node;
    /// One axis, and others of size one.
    Value entries;
    /// A scalar: how many entries are real.
    Value count;
  };

  void add(const List &list);
  /// Notes which outputs of a node follow from a list, or from its length.
  void trace(const Node &node, ArrayRef<Operand> inputs, ArrayRef<Operand> outputs, ConstantEvaluator &constants);
  /// If a node was refused on inputs that follow from a list, refuses with that as the likely cause.
  void explain(const Refusal &refusal, ArrayRef<Operand> inputs) const;
  /// Makes the scatters skip the padding, once the entry is complete.
  void dropPadding(EntryOp entry) const;

private:
  std::vector<List> lists;
  DenseSet<Value> padded, lengths;
};

} // namespace hlx::importer
