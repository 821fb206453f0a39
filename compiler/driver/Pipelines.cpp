// The order of every pass, from a front end's module to kernels. Each folder's Passes.td says what its passes do.
#include "compiler/driver/Pipelines.h"

#include "compiler/backend/Passes.h"
#include "compiler/models/Passes.h"
#include "compiler/training/Passes.h"
#include "compiler/transforms/Passes.h"
#include "compiler/weights/Passes.h"

namespace hlx {

void buildImportPipeline(mlir::OpPassManager &passes, const ImportPipelineOptions &options) {
  passes.addPass(createSimplifyPass());
  // The other front ends write composites and their own entries for generation.
  if (!options.recognise)
    return;
  passes.addPass(createRecognisePass());
  passes.addPass(createSimplifyPass());
  passes.addPass(createMarkCausalPass());
  passes.addPass(createGroupExpertsPass());
  passes.addPass(createSimplifyPass());
  if (options.generate)
    passes.addPass(createAddWindowGenerationPass());
}

void buildWeightsPipeline(mlir::OpPassManager &passes, const WeightsPipelineOptions &options) {
  if (options.loraRank > 0)
    passes.addPass(
        createAddLoraPass({options.loraRank, options.loraAlpha, llvm::to_vector(options.loraTargets),
                           llvm::to_vector(options.loraTrained), options.loraDropout, options.modelDropout}));
  passes.addPass(createEncodeWeightsPass({options.encoding, options.trains}));
  if (options.reference)
    passes.addPass(createAddReferencePass());
}

void buildStepPipeline(mlir::OpPassManager &passes, const StepPipelineOptions &options) {
  passes.addPass(createChunkRecurrencesPass());
  passes.addPass(createSinkReshapesPass());
  if (options.join && options.loss != LossChoice::None)
    passes.addPass(createJoinProductsPass());
  passes.addPass(createAddTrainingPass({options.loss, options.adamw8, options.muon}));
  passes.addPass(createLowerConvolutionsPass());
  passes.addPass(createLimitIndicesPass());
  passes.addPass(createSinkReshapesPass());
  passes.addPass(createChunkLossPass({options.lossChunk}));
  if (options.recompute) {
    passes.addPass(createRecomputePass());
    passes.addPass(createSimplifyPass());
  } else {
    passes.addPass(createRepeatActivationsPass({options.fewestRepeated}));
  }
}

/// The backend's passes all take the pipeline's options, each in a type of its own.
template <typename PassOptions>
static PassOptions forBackend(const KernelsPipelineOptions &options) {
  return {options.target, options.profile, options.fuse, options.explain, llvm::to_vector(options.tuning)};
}

void buildKernelsPipeline(mlir::OpPassManager &passes, const KernelsPipelineOptions &options) {
  passes.addPass(createLowerEncodingsPass(forBackend<LowerEncodingsPassOptions>(options)));
  passes.addPass(createLegalizePass(forBackend<LegalizePassOptions>(options)));
  passes.addPass(createCheckSizesPass());
  passes.addPass(createAssignPrecisionPass(forBackend<AssignPrecisionPassOptions>(options)));
  if (options.join)
    passes.addPass(createJoinInputGradientsPass(forBackend<JoinInputGradientsPassOptions>(options)));
  if (options.int8) {
    passes.addPass(createQuantizeProductsPass());
    passes.addPass(createPrepareWeightsPass());
  }
  passes.addPass(createSplitPass(forBackend<SplitPassOptions>(options)));
  passes.addPass(createFoldProductsPass(forBackend<FoldProductsPassOptions>(options)));
  if (options.join)
    passes.addPass(createJoinProjectionsPass(forBackend<JoinProjectionsPassOptions>(options)));
  passes.addPass(createArrangeFragmentsPass(forBackend<ArrangeFragmentsPassOptions>(options)));
  passes.addPass(createFusePass(forBackend<FusePassOptions>(options)));
  passes.addPass(createInsertCopiesPass());
  passes.addPass(createConfigureKernelsPass(forBackend<ConfigureKernelsPassOptions>(options)));
}

void registerPassesAndPipelines() {
  registerModelsPasses();
  registerWeightsPasses();
  registerTransformsPasses();
  registerTrainingPasses();
  registerBackendPasses();
  using mlir::PassPipelineRegistration;
  PassPipelineRegistration<ImportPipelineOptions>("hlx-import", "Tidy a front end's graph", buildImportPipeline);
  PassPipelineRegistration<WeightsPipelineOptions>("hlx-weights", "Add adapters and encode the weights: --emit import",
                                                   buildWeightsPipeline);
  PassPipelineRegistration<StepPipelineOptions>("hlx-step", "Build the training step: --emit grad", buildStepPipeline);
  PassPipelineRegistration<KernelsPipelineOptions>("hlx-kernels", "Form one target's kernels: --emit fused",
                                                   buildKernelsPipeline);
}

} // namespace hlx
