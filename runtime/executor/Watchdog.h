// Drivers reset a GPU that works on one submission for two seconds or more. So submissions are kept short, by an
// estimate of their work, and a dispatch that is too long by itself runs in pieces.
#pragma once

#include "runtime/executor/Selection.h"

namespace hlx {

/// In FLOP, with the bytes that it moves converted at a GPU's usual ratio.
double estimateWork(const plan::Dispatch &dispatch);

struct WorkLimits {
  double submission, dispatch;

  /// `forced` replaces both, unless it is zero.
  static WorkLimits of(const Selection &selection, uint64_t forced);
};

/// The arguments of vkCmdDispatchBase.
struct GridPiece {
  std::array<uint32_t, 3> base, count;
};

/// Cuts a grid into about `wanted` pieces. Kernels number their workgroups row by row, and ignore those past their
/// last.
std::vector<GridPiece> cutGrid(std::array<uint32_t, 3> grid, uint64_t wanted);

} // namespace hlx
