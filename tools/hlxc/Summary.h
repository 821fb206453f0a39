// What hlxc tells a person about a model and its plan.
#pragma once

#include "compiler/ir/Model.h"

namespace hlx {

/// Dimensions, inputs, outputs, loss, weights, and each target's dispatches and memory.
std::string summarize(const Model &model, const plan::PlanT &plan);

/// One line for each tensor of the model's file.
std::string explainTensors(const Model &model);

} // namespace hlx
