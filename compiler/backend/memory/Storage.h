// Which block of memory holds each tensor of a fused module.
#pragma once

#include "compiler/backend/Backend.h"
#include "compiler/backend/memory/Layout.h"
#include "compiler/backend/schedule/Schedule.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace hlx {

/// The blocks of a program. Those of buffers and constants last, and the rest belong to one entry.
class BlockTable {
public:
  BlockTable(ModuleOp module, ArenaLimits limits);

  Extent buffer(StringRef symbol) const { return buffers.lookup(symbol); }
  Extent constant(mlir::DenseElementsAttr data);
  Extent temporary(uint64_t bytes);

  /// Gives arenas to the lasting blocks, grouped so that a run can leave out those that it does not need.
  void placeLasting();
  std::vector<PlacedTensor> placedTensors() const;

  std::vector<Block> blocks;
  std::vector<uint64_t> arenas;
  const ArenaLimits limits;

private:
  enum class Purpose { Inputs, SmallOutputs, Outputs, Weights, Gradients, Optimizer, State };
  Extent addLasting(uint64_t bytes, Purpose purpose);
  static Purpose purposeOf(BufferOp buffer);

  ModuleOp module;
  llvm::StringMap<Extent> buffers;
  std::map<std::string, std::pair<Extent, HostTensor>> constants;
  std::map<Purpose, std::vector<size_t>> lasting;
};

using StorageMap = DenseMap<Value, Extent>;

/// Gives storage to every value at the top of an entry. A result that is written to a buffer lies in that buffer.
FailureOr<StorageMap> assignStorage(EntryOp entry, const LayoutMap &layouts, BlockTable &table);

} // namespace hlx
