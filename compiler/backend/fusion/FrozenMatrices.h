// Frozen weights that lie one after the other in memory, so that a product can read them as one without a copy.
#pragma once

#include "compiler/ir/ModuleEditor.h"

namespace hlx {

/// The values of a frozen weight, in the order of its memory.
struct FrozenMatrix {
  mutable BufferOp buffer;
  /// The casts and the dequantize from the weight's read to the values.
  SmallVector<Operation *> decoding;

  /// Nothing if the values are anything else, or if the weight cannot lie beside another.
  static std::optional<FrozenMatrix> of(Value values, const ModuleEditor &editor);
  /// Whether the other one is a different weight in the same encoding.
  bool isStoredLike(const FrozenMatrix &other) const;
};

/// Whether the weights either have no place in another buffer yet, or fill one in this order.
bool canBeStacked(ArrayRef<FrozenMatrix> matrices, const ModuleEditor &editor);

/// The rows of all the matrices. Their buffers then lie within one.
Value readStacked(Builder &b, ModuleEditor &editor, ArrayRef<FrozenMatrix> matrices);

} // namespace hlx
