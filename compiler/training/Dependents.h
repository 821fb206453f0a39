#pragma once

#include "compiler/ir/ModuleEditor.h"

namespace hlx {

/// The values that depend on a read of a buffer that `accepts`.
inline DenseSet<Value> findDependents(EntryOp entry, const ModuleEditor &editor,
                                      llvm::function_ref<bool(BufferOp)> accepts) {
  DenseSet<Value> values;
  for (Operation &op : *entry.getBody()) {
    auto read = dyn_cast<ReadOp>(op);
    auto late = dyn_cast<AfterOp>(op);
    if (read   ? accepts(editor.buffer(read.getBuffer()))
        : late ? values.contains(late.getInput())
               : llvm::any_of(op.getOperands(), [&](Value operand) { return values.contains(operand); }))
      values.insert(op.result_begin(), op.result_end());
  }
  return values;
}

/// What depends on the seed of the backward pass, which is the loss scale.
inline DenseSet<Value> findGradients(EntryOp entry, const ModuleEditor &editor) {
  return findDependents(entry, editor, [](BufferOp buffer) { return buffer.getRole() == Role::Optimizer; });
}

} // namespace hlx
