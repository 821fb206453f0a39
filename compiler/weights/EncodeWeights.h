#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {

/// Freezes the f32 matrices that are multiplied by or gathered from, and stores them in the encoding.
void encodeWeights(ModuleOp module, const WeightEncoding &encoding);

/// Gives one weight the encoding, and replaces each of its reads by an `hlx.dequantize`. Returns those.
SmallVector<DequantizeOp> encodeBuffer(ModuleEditor &editor, BufferOp weight, ArrayRef<ReadOp> reads,
                                       const WeightEncoding &encoding);

/// The values of a weight as its buffer stores them. The buffer has an encoding.
Result<EncodedWeight> encodeValues(BufferOp weight, const HostTensor &values);

} // namespace hlx
