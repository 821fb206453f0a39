// One generator for each root of a kernel. It picks a skeleton and its sizes, and has the hooks printed.
#pragma once

#include "compiler/backend/codegen/Hooks.h"

namespace hlx {

KernelCode generateMap(const KernelContext &context);
KernelCode generateInsert(const KernelContext &context);
KernelCode generateScatter(const KernelContext &context);
KernelCode generateRow(const KernelContext &context);
KernelCode generateColumn(const KernelContext &context);
KernelCode generateMatmul(const KernelContext &context);
KernelCode generateAttention(const KernelContext &context);
KernelCode generateTopK(const KernelContext &context);

inline KernelCode oneDispatch(DispatchCode dispatch) {
  KernelCode code;
  code.dispatches.push_back(std::move(dispatch));
  return code;
}

/// The row reductions of a kernel, which a matmul may also run as its prologue.
struct RowWork {
  int64_t rows, columns;
  /// How many threads share a row: a power of two.
  int64_t threads;
  SmallVector<unsigned> results;
  /// Loads that a thread has in flight. A row that fits in one such batch is read only once.
  int64_t quadsInFlight = 4;
  /// May print more once a reduction is known.
  std::function<void(Emitter &, ReduceOp, const Expression &)> onReduced;
  /// May print more for each of a thread's quads once all reductions are known, whether or not it stores. The
  /// condition is empty, or says whether the quad is the thread's own.
  std::function<void(Emitter &, const Index &flat, const std::string &condition)> onQuad;

  /// The fewest threads that keep a row in registers, up to `limit`.
  int64_t fewestThreads(int64_t limit) const;
};

/// Prints `void reduceRow(uint row, uint thread, bool stores)`, which all threads of a workgroup must call together.
/// Returns the shared memory that it needs.
int64_t emitRowHook(Shader &shader, const RowWork &work, int64_t workgroupThreads);

} // namespace hlx
