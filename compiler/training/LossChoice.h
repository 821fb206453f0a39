#pragma once

#include "runtime/plan/Plan_generated.h"
#include "llvm/Support/CommandLine.h"

namespace hlx {

/// As an option of a pass: a plan's loss, or the one that suits the model.
enum class LossChoice {
  Auto = -1,
  None = int(plan::Loss::None),
  CrossEntropy = int(plan::Loss::CrossEntropy),
  MeanSquaredError = int(plan::Loss::MeanSquaredError),
  Model = int(plan::Loss::Model),
  Dpo = int(plan::Loss::Dpo),
};

inline llvm::cl::ValuesClass lossChoices() {
  using enum LossChoice;
  return llvm::cl::values(clEnumValN(Auto, "auto", "The first output if it is a scalar, else cross-entropy"),
                          clEnumValN(CrossEntropy, "cross-entropy", "Of the first output against labels"),
                          clEnumValN(MeanSquaredError, "mse", "Of the first output against labels"),
                          clEnumValN(Model, "model", "The first output"),
                          clEnumValN(Dpo, "dpo", "Prefer chosen answers to rejected ones; after add-reference"),
                          clEnumValN(None, "none", "Freeze every parameter"));
}

} // namespace hlx
