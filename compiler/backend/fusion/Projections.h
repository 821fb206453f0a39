// What the two steps of the pass `join-projections` ask about a product.
#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// A product of two matrices of floats on tiles, with its second product if it has one.
struct Projection {
  Operation *op;
  Value input, weight, thinInput, thinWeight;

  static std::optional<Projection> of(Operation &op);

  Value result() const { return op->getResult(0); }
  int64_t outputs() const { return shapeOf(weight)[1]; }
  /// The weight with a row for each output, if it lies so in memory, as in PyTorch and GGUF. Otherwise null.
  Value weightByOutputs() const;
  /// In one product, a gate reads one of its factors less. A copy of its two weights moves four times as much for each
  /// input as that saves for each row.
  bool paysForCopyOfWeights() const { return shapeOf(input)[0] >= 4 * shapeOf(input)[1]; }
  /// A new product of these operands.
  Value multiply(Builder &b, Type element) const;
};

/// Whether an elementwise op combines the two values after a few others, and `hlx.unzip` could give them.
bool meetInGate(Value first, Value second);

/// Makes each gate between the halves of a product its epilogue.
void interleaveGates(EntryOp entry);

} // namespace hlx
