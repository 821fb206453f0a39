// One generator for each root of a kernel. It gives a skeleton the sizes of the kernel's configuration, and has the
// hooks printed.
#pragma once

#include "compiler/backend/codegen/Hooks.h"

namespace hlx {

/// Decomposes the kernel's composites in place, and generates its shaders. Refuses a configuration that it cannot obey.
FailureOr<KernelCode> generateKernel(const KernelContext &context);

/// Names the first rule of its skeleton that the kernel's configuration breaks. The generators rely on these rules.
Status checkConfig(const KernelContext &context);

KernelCode generateMap(const KernelContext &context);
KernelCode generateInsert(const KernelContext &context);
KernelCode generateScatter(const KernelContext &context);
KernelCode generateRow(const KernelContext &context);
KernelCode generateColumn(const KernelContext &context);
KernelCode generateQuantizeColumns(const KernelContext &context);
KernelCode generateFragments(const KernelContext &context);
KernelCode generateMatmul(const KernelContext &context);
KernelCode generateAttention(const KernelContext &context);
KernelCode generateTopK(const KernelContext &context);

inline KernelCode oneDispatch(DispatchCode dispatch) {
  KernelCode code;
  code.dispatches.push_back(std::move(dispatch));
  return code;
}

/// The packs of shared memory through which both operands of matmul_subgroup.glsl pass.
int64_t packsOfStagedOperands(MatmulConfigAttr config, int64_t elementsInPack);

/// Gives a shader of that skeleton a variant for each matrix shape, and at least `packs` of shared memory.
void launchOnSubgroupMatrices(Shader &shader, MatmulConfigAttr config, int64_t workgroups, int64_t packs,
                              bool isInt8 = false, bool isTransposed = false);

/// The row reductions of a kernel, which a matmul may also run as its prologue.
struct RowWork {
  int64_t rows, columns;
  /// How many threads share a row: a power of two.
  int64_t threads;
  /// Loads that a thread has in flight. A row that fits in one such batch is read only once.
  int64_t vectorsInFlight;
  SmallVector<unsigned> results;
  /// May bind values that lie in memory though the region computes them.
  std::function<void(Emitter &)> onStart;
  /// May print more once a reduction is known.
  std::function<void(Emitter &, ReduceOp, const Expression &)> onReduced;
  /// May print more for each of a thread's vectors once all reductions are known, whether or not it stores. The
  /// condition is empty, or says whether the vector is the thread's own.
  std::function<void(Emitter &, const Index &flat, const std::string &condition)> onVector;
};

/// Prints `void reduceRow(uint row, uint thread, bool stores)`, which all threads of a workgroup must call together.
/// Returns the shared memory that it needs.
int64_t emitRowHook(Shader &shader, const RowWork &work, int64_t workgroupThreads);

} // namespace hlx
