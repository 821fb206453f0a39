#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "compiler/training/ModelCall.h"
#include "runtime/plan/Plan_generated.h"

namespace hlx {

/// Writes the entries that run `forward` and give a loss in place of its outputs.
class LossBuilder {
public:
  LossBuilder(ModuleOp module, ModuleEditor &editor, plan::Loss kind)
      : module(module), editor(editor), kind(kind), output(firstOutput(module)) {}

  /// Refuses a model that this kind of loss does not fit.
  LogicalResult addBuffers();
  /// Returns the write of `$loss`, which ends the entry.
  WriteOp addEntry(StringRef name);

private:
  LogicalResult checkOutput();
  LogicalResult checkPreferenceModel();
  LogicalResult addLabels();
  void addRejectedInputs();
  Value supervisedLoss(Builder &b, Value prediction, bool evaluates);
  Value preferenceLoss(Builder &b, ModelCaller &caller);
  /// The sum of the terms, as this batch's share of the mean over the step.
  Value shareOfMean(Builder &b, Value terms);
  void writeScore(Builder &b, StringRef name, Value terms);

  ModuleOp module;
  ModuleEditor &editor;
  plan::Loss kind;
  BufferOp output, labels, lossOutput;
  llvm::StringMap<BufferOp> scores;
  BufferSubstitutes rejectedInputs;
};

} // namespace hlx
