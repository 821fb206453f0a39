#include "compiler/training/Passes.h"

#include "compiler/training/ChunkLoss.h"
#include "compiler/training/Lora.h"
#include "compiler/training/Recompute.h"
#include "compiler/training/Reference.h"
#include "compiler/training/RepeatActivations.h"
#include "compiler/training/Training.h"

namespace hlx {

#define GEN_PASS_DEF_ADDLORAPASS
#define GEN_PASS_DEF_ADDREFERENCEPASS
#define GEN_PASS_DEF_ADDTRAININGPASS
#define GEN_PASS_DEF_CHUNKLOSSPASS
#define GEN_PASS_DEF_RECOMPUTEPASS
#define GEN_PASS_DEF_REPEATACTIVATIONSPASS
#include "compiler/training/Passes.h.inc"

namespace {

struct AddLoraPass : impl::AddLoraPassBase<AddLoraPass> {
  using AddLoraPassBase::AddLoraPassBase;

  void runOnOperation() override {
    if (rank <= 0) {
      mlir::emitError(getOperation().getLoc(), "expected a positive rank");
      return signalPassFailure();
    }
    LoraOptions options{.rank = rank,
                        .targets = {targets.begin(), targets.end()},
                        .trainedWhole = {trainedWhole.begin(), trainedWhole.end()},
                        .dropout = dropout,
                        .modelDropout = modelDropout};
    if (alpha > 0)
      options.alpha = alpha;
    if (failed(addLora(getOperation(), options)))
      signalPassFailure();
  }
};

struct AddReferencePass : impl::AddReferencePassBase<AddReferencePass> {
  void runOnOperation() override { addReference(getOperation()); }
};

struct AddTrainingPass : impl::AddTrainingPassBase<AddTrainingPass> {
  using AddTrainingPassBase::AddTrainingPassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(addTraining(module, loss == LossChoice::Auto ? chooseLoss(module) : plan::Loss(loss.getValue()),
                           {adamw8, muon})))
      signalPassFailure();
  }
};

struct ChunkLossPass : impl::ChunkLossPassBase<ChunkLossPass> {
  using ChunkLossPassBase::ChunkLossPassBase;

  void runOnOperation() override {
    chunkLoss(getOperation(), rows < 0 ? std::nullopt : std::optional(rows.getValue()));
  }
};

struct RepeatActivationsPass : impl::RepeatActivationsPassBase<RepeatActivationsPass> {
  using Base::Base;
  void runOnOperation() override { repeatActivations(getOperation(), fewestElements); }
};

struct RecomputePass : impl::RecomputePassBase<RecomputePass> {
  void runOnOperation() override { recompute(getOperation()); }
};

} // namespace
} // namespace hlx
