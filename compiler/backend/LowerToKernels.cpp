#include "compiler/backend/Backend.h"
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/precision/Precision.h"
#include "compiler/ir/Limits.h"

#include "mlir/IR/Verifier.h"

namespace hlx {
namespace {

LogicalResult checkSizes(ModuleOp module) {
  for (EntryOp entry : module.getOps<EntryOp>())
    for (Operation &op : *entry.getBody())
      for (Value result : op.getResults())
        if (sizeOf(result) > kMaxElements)
          return mlir::emitError(op.getLoc(), "a tensor of shape [")
                 << shapeOf(result) << "] has more than the " << kMaxElements
                 << " elements that kernels can index; use a smaller batch or sequence";
  return success();
}

} // namespace

LogicalResult lowerToKernels(ModuleOp module, const BackendOptions &options) {
  legalize(module, options);
  if (failed(checkSizes(module)))
    return failure();
  assignPrecision(module, options);
  splitForParallelism(module, options);
  fuse(module, options);
  return mlir::verify(module);
}

} // namespace hlx
