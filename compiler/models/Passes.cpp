#include "compiler/models/Passes.h"

#include "compiler/ir/Model.h"
#include "compiler/models/generation/WindowEntry.h"

namespace hlx {

#define GEN_PASS_DEF_ADDWINDOWGENERATIONPASS
#include "compiler/models/Passes.h.inc"

namespace {

struct AddWindowGenerationPass : impl::AddWindowGenerationPassBase<AddWindowGenerationPass> {
  void runOnOperation() override {
    if (getOperation()->hasAttr(kCausalAttribute) && failed(addWindowGeneration(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace hlx
