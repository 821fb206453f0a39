#pragma once

#include "compiler/training/Optimizers.h"
#include "dialects/hlx/Ops.h"
#include "runtime/plan/Plan_generated.h"

namespace hlx {

/// The loss that `--loss auto` stands for: none if nothing can train, else the first output if that is a scalar, else
/// cross-entropy.
plan::Loss chooseLoss(ModuleOp module);

/// Adds the `evaluate`, `gradients` and `update` entries of StepProtocol.h to a module that has `forward`. With no
/// loss it freezes every parameter instead. Either way no penalty buffer or `hlx.stop_gradient` remains.
LogicalResult addTraining(ModuleOp module, plan::Loss loss, Optimizers optimizers = {});

} // namespace hlx
