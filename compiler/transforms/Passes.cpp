#include "compiler/transforms/Passes.h"

#include "compiler/ir/IndexLimits.h"
#include "compiler/ir/Model.h"
#include "compiler/transforms/chunk/ChunkRecurrences.h"
#include "compiler/transforms/decompose/Decompose.h"
#include "compiler/transforms/join/JoinProducts.h"
#include "compiler/transforms/recognise/Recognise.h"
#include "compiler/transforms/simplify/Simplify.h"

namespace hlx {

#define GEN_PASS_DEF_SIMPLIFYPASS
#define GEN_PASS_DEF_SINKRESHAPESPASS
#define GEN_PASS_DEF_RECOGNISEPASS
#define GEN_PASS_DEF_MARKCAUSALPASS
#define GEN_PASS_DEF_REPORTCAUSALPASS
#define GEN_PASS_DEF_GROUPEXPERTSPASS
#define GEN_PASS_DEF_CHUNKRECURRENCESPASS
#define GEN_PASS_DEF_JOINPRODUCTSPASS
#define GEN_PASS_DEF_LOWERCONVOLUTIONSPASS
#define GEN_PASS_DEF_LIMITINDICESPASS
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "compiler/transforms/Passes.h.inc"

namespace {

struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override { simplify(getOperation()); }
};

struct SinkReshapesPass : impl::SinkReshapesPassBase<SinkReshapesPass> {
  void runOnOperation() override { sinkReshapes(getOperation()); }
};

struct RecognisePass : impl::RecognisePassBase<RecognisePass> {
  void runOnOperation() override {
    if (failed(recognise(getOperation())))
      signalPassFailure();
  }
};

struct MarkCausalPass : impl::MarkCausalPassBase<MarkCausalPass> {
  void runOnOperation() override {
    if (isCausal(getOperation()))
      getOperation()->setAttr(kCausalAttribute, mlir::UnitAttr::get(&getContext()));
  }
};

struct ReportCausalPass : impl::ReportCausalPassBase<ReportCausalPass> {
  void runOnOperation() override {
    mlir::emitRemark(getOperation().getLoc(), isCausal(getOperation()) ? "causal" : "not causal");
  }
};

struct GroupExpertsPass : impl::GroupExpertsPassBase<GroupExpertsPass> {
  void runOnOperation() override { groupExperts(getOperation()); }
};

struct ChunkRecurrencesPass : impl::ChunkRecurrencesPassBase<ChunkRecurrencesPass> {
  void runOnOperation() override { chunkRecurrences(getOperation()); }
};

struct JoinProductsPass : impl::JoinProductsPassBase<JoinProductsPass> {
  void runOnOperation() override { joinProducts(getOperation()); }
};

struct LowerConvolutionsPass : impl::LowerConvolutionsPassBase<LowerConvolutionsPass> {
  void runOnOperation() override {
    getOperation().walk([](ConvolutionOp op) { decomposeOp(op); });
  }
};

struct LimitIndicesPass : impl::LimitIndicesPassBase<LimitIndicesPass> {
  void runOnOperation() override { limitIndices(getOperation()); }
};

struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override { decompose(getOperation()); }
};

} // namespace
} // namespace hlx
