#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "compiler/training/Optimizers.h"

namespace hlx {

/// Each tensor of a group starts at a multiple of this, so no block of so many elements holds parts of two.
inline constexpr int64_t kGroupBlock = 64;

/// Values in FP8, each times the f32 scale of its block.
struct Float8Buffers {
  BufferOp codes, scales;
};

/// Matrices of one shape that lie one after the other, `pitch` elements apart.
struct MatrixRun {
  int64_t offset, count, rows, columns, pitch;

  int64_t end() const { return offset + count * pitch; }
};

/// Flat buffers that hold a run of parameters and their gradients and moments, all in one layout, so that the
/// optimizer is one elementwise expression however many tensors there are. The gaps between tensors stay zero.
struct ParameterGroup {
  BufferOp parameters, gradients, firstMoments, secondMoments;
  /// For adamw8. The second moments are kept as their roots, which halves the range that they need.
  Float8Buffers float8First, float8SecondRoots;
  /// Weight decay applies to the elements before this one.
  int64_t decayed = 0;
  /// Muon's matrices, with which the group starts.
  SmallVector<MatrixRun> matrices;
};

struct GroupLayout {
  SmallVector<ParameterGroup> groups;
  /// By parameter.
  DenseMap<Operation *, BufferOp> gradients;
};

/// Moves the parameters into groups and adds their gradients and moments. Muon's matrices come first, by shape, and
/// then the other decayed tensors; otherwise they keep their order.
GroupLayout layOutGroups(ModuleEditor &editor, ArrayRef<BufferOp> parameters, bool hasFloat8Moments,
                         const DenseSet<Operation *> &muonMatrices);

/// Adds the `update` entry, and one for each other optimizer that the groups are laid out for.
void addUpdates(ModuleEditor &editor, ArrayRef<ParameterGroup> groups, BufferOp optimizerState);

} // namespace hlx
