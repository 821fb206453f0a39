#include "compiler/backend/codegen/Generators.h"
#include "compiler/transforms/decompose/Decompose.h"

namespace hlx {

KernelCode generateKernel(KernelOp kernel, const KernelLayouts &layouts, const BackendOptions &options) {
  // The top-k kernel has its own softmax.
  if (kernel.getRoot() != KernelRoot::TopK)
    for (Operation &op : llvm::make_early_inc_range(*kernel.getBody()))
      if (isa<NormOp, SoftmaxOp, CrossEntropyOp>(op))
        decomposeOp(&op);

  KernelContext context{kernel, layouts, options};
  switch (kernel.getRoot()) {
  case KernelRoot::Map:
    return generateMap(context);
  case KernelRoot::Row:
    return generateRow(context);
  case KernelRoot::Column:
    return generateColumn(context);
  case KernelRoot::Matmul:
    return generateMatmul(context);
  case KernelRoot::Attention:
    return generateAttention(context);
  case KernelRoot::Scatter:
    return generateScatter(context);
  case KernelRoot::Insert:
    return generateInsert(context);
  case KernelRoot::TopK:
    return generateTopK(context);
  }
  llvm_unreachable("unknown kernel root");
}

} // namespace hlx
