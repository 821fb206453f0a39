#include "compiler/driver/Pipeline.h"

#include "compiler/driver/Diagnostics.h"
#include "compiler/ir/IndexLimits.h"
#include "compiler/training/Recompute.h"
#include "compiler/training/Training.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "mlir/IR/Verifier.h"

namespace hlx {

FailureOr<plan::Loss> buildStep(ModuleOp module, const CompileOptions &options) {
  plan::Loss loss = options.loss.value_or(chooseLoss(module));
  sinkReshapes(module);
  if (failed(addTraining(module, loss)))
    return failure();
  limitIndices(module);
  sinkReshapes(module);
  if (options.recompute) {
    recompute(module);
    simplify(module);
  }
  if (failed(mlir::verify(module)))
    return failure();
  return loss;
}

FailureOr<std::vector<TargetBuild>> lowerForTargets(ModuleOp module, const CompileOptions &options) {
  std::vector<TargetBuild> builds;
  for (Target target : kAllTargets) {
    if (!llvm::is_contained(options.targets, target))
      continue;
    TargetBuild &build = builds.emplace_back(options.backend, module.clone());
    build.options.target = target;
    if (failed(lowerToKernels(*build.kernels, build.options)))
      return failure();
  }
  return builds;
}

LogicalResult generateCode(std::vector<TargetBuild> &builds) {
  for (TargetBuild &build : builds) {
    FailureOr<CompiledProgram> compiled = buildProgram(*build.kernels, build.options);
    if (failed(compiled))
      return failure();
    build.compiled = std::move(*compiled);
  }
  return success();
}

FailureOr<SharedBytes> compileToPlan(Model &model, const CompileOptions &options) {
  FailureOr<plan::Loss> loss = buildStep(*model.module, options);
  if (failed(loss))
    return failure();
  FailureOr<std::vector<TargetBuild>> builds = lowerForTargets(*model.module, options);
  if (failed(builds) || failed(generateCode(*builds)))
    return failure();
  Result<AssembledPlan> plan = assemblePlan(model, *loss, *builds);
  Result<SharedBytes> bytes = plan.ok() ? plan->writer.serialize(plan->table) : plan.status();
  if (failed(report(*model.module->getContext(), bytes.status())))
    return failure();
  return *bytes;
}

} // namespace hlx
