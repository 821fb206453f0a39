#include "compiler/backend/codegen/Generators.h"
#include "compiler/transforms/decompose/Decompose.h"

namespace hlx {
namespace {

KernelCode generateRoot(const KernelContext &context) {
  switch (context.kernel.getRoot()) {
  case KernelRoot::Map:
    return generateMap(context);
  case KernelRoot::Row:
    return generateRow(context);
  case KernelRoot::Column:
    return generateColumn(context);
  case KernelRoot::QuantizeColumns:
    return generateQuantizeColumns(context);
  case KernelRoot::Fragments:
    return generateFragments(context);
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

} // namespace

FailureOr<KernelCode> generateKernel(const KernelContext &context) {
  KernelOp kernel = context.kernel;
  auto refuse = [&] { return mlir::emitError(kernel.getLoc(), "kernel ") << kernel.getTitle() << " cannot run"; };
  if (!context.configuration)
    return refuse() << " without a configuration; run configure-kernels";
  if (Status status = checkConfig(context); !status.ok())
    return refuse() << " as " << context.configuration << ": " << status.message();

  // The top-k kernel has its own softmax.
  if (kernel.getRoot() != KernelRoot::TopK)
    for (Operation &op : llvm::make_early_inc_range(context.body()))
      if (isComposite(&op) && isa<ReductionOpInterface>(op))
        decomposeOp(&op);
  KernelCode code = generateRoot(context);
  for (const DispatchCode &dispatch : code.dispatches)
    if (dispatch.sharedBytes > context.device.getSharedBytes())
      return refuse() << " as " << context.configuration << ": it needs " << dispatch.sharedBytes
                      << " bytes of shared memory, and the device has " << context.device.getSharedBytes();
  return code;
}

} // namespace hlx
