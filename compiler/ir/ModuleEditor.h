#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// Finds, adds and removes the buffers and entries of a module. Keep one alive at a time: it caches the symbols.
class ModuleEditor {
public:
  explicit ModuleEditor(ModuleOp module);

  /// If the symbol is taken, the buffer gets another and keeps `name` as its label.
  BufferOp addBuffer(Role role, StringRef name, RankedTensorType type);
  /// A buffer like `original`, whose name has a prefix.
  BufferOp addCopy(BufferOp original, StringRef prefix);
  EntryOp addEntry(StringRef name);
  void erase(Operation *symbol);

  BufferOp buffer(StringRef symbol) const { return symbols.lookup<BufferOp>(symbol); }
  EntryOp entry(StringRef name) const { return symbols.lookup<EntryOp>(name); }

  /// A scalar from `$settings`, by its slot in StepProtocol.h. The input is added on first use.
  Value setting(Builder &builder, int slot);
  /// The `$random` input, which is added on first use.
  Value randomKey(Builder &builder);
  /// A stream that no other random op of this editor uses.
  int64_t newRandomStream() { return randomStreams++; }

  /// Dropout at the run-time rate. Axis 0 of the input counts examples.
  Value dropout(Builder &builder, Value input);
  /// Turns on dropout of attention's probabilities at the run-time rate.
  void addDropout(Builder &builder, AttentionOptions &options);

private:
  BufferOp protocolInput(StringRef name, RankedTensorType type);

  ModuleOp module;
  mlir::SymbolTable symbols;
  /// Buffers stand before this entry.
  Operation *firstEntry = nullptr;
  int64_t randomStreams = 0;
};

} // namespace hlx
