#pragma once

#include "compiler/ir/ModuleEditor.h"

namespace hlx {

/// Flat buffers that hold a run of parameters and their gradients and moments, all in one layout, so that the
/// optimizer is one elementwise expression however many tensors there are. The gaps between tensors stay zero.
struct ParameterGroup {
  BufferOp parameters, gradients, firstMoments, secondMoments;
  /// Weight decay applies to the elements before this one.
  int64_t decayed = 0;
};

struct GroupLayout {
  SmallVector<ParameterGroup> groups;
  /// By parameter.
  DenseMap<Operation *, BufferOp> gradients;
};

/// Moves the parameters into groups and adds their gradients and moments. Decayed tensors come first; otherwise they
/// keep their order.
GroupLayout layOutGroups(ModuleEditor &editor, ArrayRef<BufferOp> parameters);

/// Adds the `update` entry.
void addUpdate(ModuleEditor &editor, ArrayRef<ParameterGroup> groups, BufferOp optimizerState);

} // namespace hlx
