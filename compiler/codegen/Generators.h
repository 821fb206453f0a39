// One generator for each root of a kernel. It picks a skeleton and its sizes, and has the hooks printed.
#pragma once

#include "compiler/codegen/Hooks.h"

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

  /// The fewest threads that keep a row in registers, up to `limit`.
  static int64_t threadsFor(int64_t columns, int64_t limit);
};

/// Prints `void reduceRow(uint row, uint thread, bool stores)`, which all threads of a workgroup must call together.
/// `onReduced` may print more once a reduction is known. Returns the shared memory that it needs.
int64_t emitRowHook(Shader &shader, const RowWork &work, int64_t workgroupThreads,
                    llvm::function_ref<void(Emitter &, ReduceOp, const Expression &)> onReduced = nullptr);

} // namespace hlx
