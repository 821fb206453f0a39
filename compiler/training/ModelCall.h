// Entries cannot call each other, so one that needs the model's result gets a copy of its ops.
#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "llvm/ADT/MapVector.h"

namespace hlx {

SmallVector<BufferOp> buffersWith(ModuleOp module, Role role);
/// The first output that `forward` writes. Other entries have outputs of their own.
BufferOp firstOutput(ModuleOp module);
bool isCheck(WriteOp write);

/// The buffers to read in place of others.
using BufferSubstitutes = DenseMap<Operation *, BufferOp>;

class ModelCaller {
public:
  /// With `movesStatistics`, the weights that the model writes, such as a batch norm's running mean, are written too.
  ModelCaller(Builder &builder, const ModuleEditor &editor, BufferOp output, bool movesStatistics)
      : b(builder), editor(editor), output(output), movesStatistics(movesStatistics) {}

  /// Returns what the entry would write to the output.
  Value call(StringRef entry, const BufferSubstitutes &substitutes = BufferSubstitutes());
  /// Writes each check once, for all calls, and returns each penalty's mean over them.
  SmallVector<Value> finish();

private:
  Builder &b;
  const ModuleEditor &editor;
  BufferOp output;
  bool movesStatistics;
  /// What the calls would write to the buffers of checks and penalties.
  llvm::MapVector<BufferOp, SmallVector<Value>> collected;
  DenseSet<Operation *> movedWeights;
};

} // namespace hlx
