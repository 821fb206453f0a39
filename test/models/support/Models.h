// Small models in the interpreter.
#pragma once

#include "compiler/ir/Model.h"
#include "compiler/ir/interpreter/Interpreter.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx::test {

/// The verified model of a spec's text.
Model modelOf(MLIRContext &context, const std::string &yaml, const GenerationOptions &generation = {},
              const ImportOptions &import = {});

Elements normalValues(int64_t count, double stddev, uint32_t seed);
/// Sets each parameter by its name, with a spread at which every part of the model matters.
void setRandomWeights(ModuleOp module, Interpreter &interpreter);

double largestDifference(ArrayRef<double> actual, ArrayRef<double> expected);

} // namespace hlx::test
