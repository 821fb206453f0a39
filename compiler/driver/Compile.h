// From a front end's model to a plan. Failures are reported as diagnostics on the module's context.
#pragma once

#include "compiler/backend/Backend.h"
#include "compiler/driver/PipelineRunner.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/ir/Model.h"
#include "compiler/training/Optimizers.h"
#include "runtime/plan/PlanWriter.h"

namespace hlx {

struct CompileOptions {
  /// Chosen from the model by default.
  std::optional<plan::Loss> loss;
  Optimizers optimizers;
  bool recompute = false;
  bool joinsProducts = true;
  bool int8Products = false;
  /// The rows of logits that exist at a time. Zero stands for all, and by default the size is chosen.
  int64_t lossChunk = -1;
  /// Activations with fewer elements together are kept for the backward pass.
  int64_t fewestRepeatedElements = kFewestRepeatedElements;
  SmallVector<Target> targets{kDefaultTargets.begin(), kDefaultTargets.end()};
  /// Its target is ignored.
  BackendOptions backend;

  bool mayJoin() const { return joinsProducts && backend.fuse != FuseMode::None; }
};

/// Adds the training step, if there is a loss, and leaves the module ready for any target. Returns the loss.
FailureOr<plan::Loss> buildStep(ModuleOp module, const CompileOptions &options, PipelineRunner &runner);

/// A copy of the module in kernels, and then its code.
struct TargetBuild {
  BackendOptions options;
  mlir::OwningOpRef<ModuleOp> kernels;
  CompiledProgram compiled;
};

/// One for each target, fastest first, without code.
FailureOr<std::vector<TargetBuild>> lowerForTargets(ModuleOp module, const CompileOptions &options,
                                                    PipelineRunner &runner);
LogicalResult generateCode(std::vector<TargetBuild> &builds);

struct AssembledPlan {
  plan::PlanT table;
  PlanWriter writer;
};

/// Lists the model's tensors, attaches its weights, and takes the programs out of the builds. The model must outlive
/// the result. With `sharesWeights`, the frozen matrices are meant for a weights file.
Result<AssembledPlan> assemblePlan(const Model &model, plan::Loss loss, std::vector<TargetBuild> &builds,
                                   bool sharesWeights = false);

/// All of the above. Returns the bytes of a plan file, for PlanFile::parse.
FailureOr<SharedBytes> compileToPlan(Model &model, const CompileOptions &options);

} // namespace hlx
