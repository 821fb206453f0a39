// A stack is a buffer that kernels see whole, while files may hold each slice along its first axis as a tensor of its
// own. Checkpoints keep a matrix for each expert, and a grouped product needs them side by side.
//
// A stack's name holds `kStackIndex` where each slice's name has its index. So whatever is named after a stack, such as
// its gradient, is a stack too.
#pragma once

#include "compiler/ir/StackIndex.h"
#include "dialects/hlx/Ops.h"
#include "runtime/tensor/HostTensor.h"

namespace hlx {

bool isStack(BufferOp buffer);
/// The names under which files know a buffer: those of a stack's slices, or else its own.
std::vector<std::string> storedNames(BufferOp buffer);
/// The shape of each of those tensors.
ArrayRef<int64_t> storedShape(BufferOp buffer);

/// The values of a whole buffer, if `weights` has them whole or as all of its slices. Slices are copied together.
Result<std::optional<HostTensor>> findValues(const NamedTensors &weights, BufferOp buffer);
/// The plain values of the `index`th of `storedNames`, which is `name`, if `weights` has them alone or in their stack.
std::optional<HostTensor> findStored(const NamedTensors &weights, BufferOp buffer, const std::string &name,
                                     size_t index);

} // namespace hlx
