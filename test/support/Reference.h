// What an example should compute, by the interpreter, and how near a result must come.
#pragma once

#include "test/support/Graph.h"

#include <gtest/gtest.h>

namespace hlx::testing {

/// A copy of the example's module with its training step, and no other pass applied to `forward`.
mlir::OwningOpRef<ModuleOp> withTraining(const Example &example);

/// The example's contents, with settings that weigh the loss by one and a loss scale of one.
Contents startingContents(const Example &example);

/// An interpreter with those of the contents for which the module has buffers, after `prepare` if there is one.
Interpreter startInterpreter(ModuleOp module, const Contents &contents);

/// The outputs and state after `forward`, and the gradients.
Contents interpret(ModuleOp module, const Contents &contents);

/// Errors count against the tensor's largest finite value. One whose values are below a tenth gets some more room for
/// cancellation, but never more than a sixteenth of that value. NaN and infinities must match.
::testing::AssertionResult agree(const Elements &actual, const Elements &expected, double tolerance);
void expectAgreement(const Contents &actual, const Contents &expected, double tolerance);

/// For two float64 runs whose constants were rounded to f32 at different points.
inline constexpr double kConstantRounding = 1e-6;

} // namespace hlx::testing
