#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {

struct EncodeOptions {
  /// Without one, a weight that its file holds quantised stays so, and the others stay as they are.
  const WeightEncoding *encoding = nullptr;
  /// Whether parameters are left to train, or are frozen and encoded too.
  bool keepsParameters = false;
};

/// Gives an encoding to the f32 matrices that are multiplied by or gathered from. Fails if an encoding was asked for
/// and no weight can take it.
LogicalResult encodeWeights(ModuleOp module, const EncodeOptions &options);

/// An f32 weight that could be encoded, and its reads in all entries.
struct Matrix {
  BufferOp weight;
  SmallVector<ReadOp> reads;
};
std::vector<Matrix> findMatrices(ModuleOp module);

/// Gives one weight the encoding, and replaces each of its reads by an `hlx.dequantize`. Returns those.
SmallVector<DequantizeOp> encodeBuffer(ModuleEditor &editor, BufferOp weight, ArrayRef<ReadOp> reads,
                                       const WeightEncoding &encoding);

} // namespace hlx
