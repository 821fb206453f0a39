#include "compiler/backend/Passes.h"

#include "compiler/backend/Backend.h"
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/precision/LowerEncodings.h"
#include "compiler/backend/precision/Precision.h"
#include "compiler/backend/target/DeviceProfile.h"
#include "compiler/backend/target/Tuning.h"
#include "compiler/ir/Limits.h"

namespace hlx {

#define GEN_PASS_DEF_LOWERENCODINGSPASS
#define GEN_PASS_DEF_LEGALIZEPASS
#define GEN_PASS_DEF_CHECKSIZESPASS
#define GEN_PASS_DEF_ASSIGNPRECISIONPASS
#define GEN_PASS_DEF_JOININPUTGRADIENTSPASS
#define GEN_PASS_DEF_QUANTIZEPRODUCTSPASS
#define GEN_PASS_DEF_PREPAREWEIGHTSPASS
#define GEN_PASS_DEF_SPLITPASS
#define GEN_PASS_DEF_FOLDPRODUCTSPASS
#define GEN_PASS_DEF_JOINPROJECTIONSPASS
#define GEN_PASS_DEF_ARRANGEFRAGMENTSPASS
#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_INSERTCOPIESPASS
#define GEN_PASS_DEF_CONFIGUREKERNELSPASS
#include "compiler/backend/Passes.h.inc"

namespace {

/// Between a BackendPass of Passes.td and the BackendOptions that its stage takes.
template <typename Generated>
struct WithBackendOptions : Generated {
  using Generated::Generated;

  LogicalResult initialize(MLIRContext *context) override {
    if (!this->profile.empty() && !findProfile(this->profile))
      return mlir::emitError(mlir::UnknownLoc::get(context), "there is no device profile '")
             << this->profile.getValue() << "'";
    if (!backendOptions().profile->runs(this->target))
      return mlir::emitError(mlir::UnknownLoc::get(context), "the profile's devices cannot run ")
             << targetName(this->target);
    for (StringRef entry : this->tuning)
      if (Status status = checkOverride(entry); !status.ok())
        return mlir::emitError(mlir::UnknownLoc::get(context), status.message());
    return success();
  }

  BackendOptions backendOptions() const {
    return {.target = this->target,
            .fuse = this->fuse,
            .explainFusion = this->explain,
            .profile = this->profile.empty() ? &defaultProfile() : findProfile(this->profile),
            .tuning = {this->tuning.begin(), this->tuning.end()}};
  }
};

struct LowerEncodingsPass : WithBackendOptions<impl::LowerEncodingsPassBase<LowerEncodingsPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { lowerEncodings(getOperation(), target); }
};

struct LegalizePass : WithBackendOptions<impl::LegalizePassBase<LegalizePass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { legalize(getOperation(), backendOptions()); }
};

struct CheckSizesPass : impl::CheckSizesPassBase<CheckSizesPass> {
  void runOnOperation() override {
    for (EntryOp entry : getOperation().getOps<EntryOp>())
      for (Operation &op : *entry.getBody())
        for (Value result : op.getResults())
          if (sizeOf(result) > kMaxElements) {
            mlir::emitError(op.getLoc(), "a tensor of shape [")
                << shapeOf(result) << "] has more than the " << kMaxElements
                << " elements that kernels can index; use a smaller batch or sequence";
            return signalPassFailure();
          }
  }
};

struct AssignPrecisionPass : WithBackendOptions<impl::AssignPrecisionPassBase<AssignPrecisionPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { assignPrecision(getOperation(), backendOptions()); }
};

struct JoinInputGradientsPass : WithBackendOptions<impl::JoinInputGradientsPassBase<JoinInputGradientsPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { joinInputGradients(getOperation(), backendOptions()); }
};

struct QuantizeProductsPass : impl::QuantizeProductsPassBase<QuantizeProductsPass> {
  void runOnOperation() override { quantizeProducts(getOperation()); }
};

struct PrepareWeightsPass : impl::PrepareWeightsPassBase<PrepareWeightsPass> {
  void runOnOperation() override { prepareFrozenWeights(getOperation()); }
};

struct SplitPass : WithBackendOptions<impl::SplitPassBase<SplitPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { splitForParallelism(getOperation(), backendOptions()); }
};

struct FoldProductsPass : WithBackendOptions<impl::FoldProductsPassBase<FoldProductsPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { foldThinProducts(getOperation(), backendOptions()); }
};

struct JoinProjectionsPass : WithBackendOptions<impl::JoinProjectionsPassBase<JoinProjectionsPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { joinProjections(getOperation(), backendOptions()); }
};

struct ArrangeFragmentsPass : WithBackendOptions<impl::ArrangeFragmentsPassBase<ArrangeFragmentsPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { arrangeFragments(getOperation(), backendOptions()); }
};

struct FusePass : WithBackendOptions<impl::FusePassBase<FusePass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { hlx::fuse(getOperation(), backendOptions()); }
};

struct InsertCopiesPass : impl::InsertCopiesPassBase<InsertCopiesPass> {
  void runOnOperation() override { insertCopies(getOperation()); }
};

struct ConfigureKernelsPass : WithBackendOptions<impl::ConfigureKernelsPassBase<ConfigureKernelsPass>> {
  using WithBackendOptions::WithBackendOptions;
  void runOnOperation() override { configureKernels(getOperation(), backendOptions()); }
};

} // namespace
} // namespace hlx
