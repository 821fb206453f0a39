#include "compiler/driver/Compile.h"

#include "compiler/backend/target/DeviceProfile.h"
#include "compiler/backend/target/Tuning.h"
#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/training/Training.h"
#include "mlir/IR/Threading.h"

namespace hlx {

FailureOr<plan::Loss> buildStep(ModuleOp module, const CompileOptions &options, PipelineRunner &runner) {
  plan::Loss loss = options.loss.value_or(chooseLoss(module));
  StepPipelineOptions step;
  step.loss = LossChoice(loss);
  step.adamw8 = options.optimizers.adamw8;
  step.muon = options.optimizers.muon;
  step.recompute = options.recompute;
  step.join = options.mayJoin();
  step.lossChunk = options.lossChunk;
  step.fewestRepeated = options.fewestRepeatedElements;
  if (failed(runner.run(module, "hlx-step", buildStepPipeline, step)))
    return failure();
  return loss;
}

FailureOr<std::vector<TargetBuild>> lowerForTargets(ModuleOp module, const CompileOptions &options,
                                                    PipelineRunner &runner) {
  std::vector<TargetBuild> builds;
  for (Target target : kAllTargets)
    if (llvm::is_contained(options.targets, target))
      builds.emplace_back(options.backend, module.clone()).options.target = target;
  // A pipeline may not load a dialect while another runs.
  mlir::DialectRegistry dialects;
  dialects.insert<ConfigDialect>();
  module.getContext()->appendDialectRegistry(dialects);
  module.getContext()->loadDialect<ConfigDialect>();
  auto lower = [&](TargetBuild &build) {
    KernelsPipelineOptions kernels;
    kernels.target = build.options.target;
    kernels.profile = options.backend.profile->name;
    kernels.fuse = options.backend.fuse;
    kernels.join = options.mayJoin();
    kernels.int8 = options.int8Products;
    kernels.explain = options.backend.explainFusion;
    kernels.tuning = options.backend.tuning;
    return runner.run(*build.kernels, "hlx-kernels for " + targetName(build.options.target), buildKernelsPipeline,
                      kernels);
  };
  if (failed(mlir::failableParallelForEach(module.getContext(), builds, lower)))
    return failure();
  auto modules = llvm::map_to_vector(builds, [](TargetBuild &build) { return *build.kernels; });
  if (failed(report(*module.getContext(), checkOverridesTaken(modules, options.backend.tuning))))
    return failure();
  return builds;
}

LogicalResult generateCode(std::vector<TargetBuild> &builds) {
  if (builds.empty())
    return success();
  return mlir::failableParallelForEach(builds.front().kernels->getContext(), builds, [](TargetBuild &build) {
    FailureOr<CompiledProgram> compiled = buildProgram(*build.kernels, build.options.limits);
    if (succeeded(compiled))
      build.compiled = std::move(*compiled);
    return LogicalResult(compiled);
  });
}

FailureOr<SharedBytes> compileToPlan(Model &model, const CompileOptions &options) {
  PipelineRunner runner;
  FailureOr<plan::Loss> loss = buildStep(*model.module, options, runner);
  if (failed(loss))
    return failure();
  FailureOr<std::vector<TargetBuild>> builds = lowerForTargets(*model.module, options, runner);
  if (failed(builds) || failed(generateCode(*builds)))
    return failure();
  Result<AssembledPlan> plan = assemblePlan(model, *loss, *builds);
  Result<SharedBytes> bytes = plan.ok() ? plan->writer.serialize(plan->table) : plan.status();
  if (failed(report(*model.module->getContext(), bytes.status())))
    return failure();
  return *bytes;
}

} // namespace hlx
