// From the values that a model's files hold to those that its buffers store. A file's FP8 weight comes with a second
// tensor, named with kScaleSuffix, of f32 scales whose axes divide the weight's.
#pragma once

#include "compiler/ir/Model.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {

/// Writes on each weight's buffer the encoding in which the model holds its values, where that is not f32.
void markSources(Model &model);

/// The named weight, with its scales applied if it has any.
HostTensor decodedWeight(const NamedTensors &weights, const std::string &name);

/// The shape of a buffer's values, which for a block encoding is not that of its bytes.
Shape decodedShape(BufferOp buffer);

/// Whether `weights` has values for the buffer, which is otherwise drawn at load time.
bool hasValues(const NamedTensors &weights, BufferOp buffer);

/// The values of a weight as its buffer stores them. The buffer has an encoding, and `weights` has its values.
Result<EncodedWeight> encodeValues(const NamedTensors &weights, BufferOp weight);

} // namespace hlx
