#include "compiler/weights/Passes.h"

#include "compiler/weights/EncodeWeights.h"

namespace hlx {

#define GEN_PASS_DEF_ENCODEWEIGHTSPASS
#include "compiler/weights/Passes.h.inc"

namespace {

struct EncodeWeightsPass : impl::EncodeWeightsPassBase<EncodeWeightsPass> {
  using EncodeWeightsPassBase::EncodeWeightsPassBase;

  void runOnOperation() override {
    const WeightEncoding *chosen = findEncoding(encoding.getValue());
    if (!chosen && !encoding.empty()) {
      mlir::emitError(getOperation().getLoc(), "unknown encoding '") << encoding << "'";
      return signalPassFailure();
    }
    if (failed(encodeWeights(getOperation(), {chosen, keepsParameters})))
      signalPassFailure();
  }
};

} // namespace
} // namespace hlx
