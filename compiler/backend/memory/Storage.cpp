#include "compiler/backend/memory/Storage.h"

#include "compiler/backend/memory/InPlace.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

class StorageAssigner {
public:
  StorageAssigner(EntryOp entry, const LayoutMap &layouts, BlockTable &table)
      : entry(entry), layouts(layouts), table(table), depths(findKernelDepths(entry)) {}

  FailureOr<StorageMap> run() {
    if (SmallVector<WriteOp> writes = writesThatNeedCopies(entry, table); !writes.empty())
      return writes.front().emitError("this value cannot be computed in its buffer's place; run insert-copies");
    for (Operation &op : *entry.getBody()) {
      if (auto read = dyn_cast<ReadOp>(op))
        storage[read] = table.buffer(read.getBuffer());
      else if (auto constant = dyn_cast<ConstantOp>(op))
        storage[constant] = table.constant(cast<mlir::DenseElementsAttr>(constant.getValue()));
      else if (auto write = dyn_cast<WriteOp>(op))
        storage[beforeReshapes(write.getValue())] = table.buffer(write.getBuffer());
    }
    for (ConcatOp concat : entry.getOps<ConcatOp>())
      placeParts(concat);
    for (KernelOp kernel : entry.getOps<KernelOp>()) {
      for (mlir::OpResult result : kernel.getResults())
        if (!storage.contains(result))
          placeTemporary(kernel, result);
      if (kernel.getRoot() == KernelRoot::Insert && !insertsInPlace(kernel))
        return kernel.emitError("hlx.insert must change a buffer that nothing reads afterwards in its old state");
    }
    return std::move(storage);
  }

private:
  void placeParts(ConcatOp concat) {
    Extent whole = storage[concat] = table.temporary(bytesOf(concat));
    int64_t elementBytes = deviceBytes(elementOf(concat)), start = 0;
    for (Value input : concat.getInputs()) {
      Value part = beforeReshapes(input);
      Layout layout = layouts.lookup(part);
      storage[part] = {whole.block, uint64_t(start * elementBytes),
                       uint64_t(layout.extent(sizeOf(part)) * elementBytes), uint64_t(layout.rowLength * elementBytes),
                       uint64_t(layout.pitch * elementBytes)};
      start += layout.rowLength;
    }
  }

  void placeTemporary(KernelOp kernel, Value result) {
    constexpr int64_t kWorthReusing = 1 << 20;
    Layout layout = layouts.lookup(result);
    if (bytesOf(result) >= kWorthReusing)
      for (mlir::OpOperand &use : kernel->getOpOperands()) {
        Extent old = storage.lookup(use.get());
        if (table.blocks[old.block].isTemporary && layouts.lookup(use.get()) == layout && isLastUse(use) &&
            mayOverwrite(kernel, use, result) && overwritten.insert(use.get()).second) {
          storage[result] = old;
          return;
        }
      }
    int64_t bytes = layout.extent(sizeOf(result)) * deviceBytes(elementOf(result));
    storage[result] = table.temporary(roundUp(bytes, 4));
  }

  bool isLastUse(mlir::OpOperand &use) const {
    Operation *kernel = use.getOwner();
    return llvm::all_of(use.get().getUsers(), [&](Operation *user) {
      return user == kernel || (isa<KernelOp>(user) && depths.lookup(user) < depths.lookup(kernel));
    });
  }

  bool insertsInPlace(KernelOp kernel) {
    auto base = dyn_cast<mlir::BlockArgument>(beforeReshapes((*kernel.getOps<InsertOp>().begin()).getBase()));
    return base && storage.lookup(kernel.getOperand(base.getArgNumber())).overlaps(storage[kernel.getResult(0)]);
  }

  EntryOp entry;
  const LayoutMap &layouts;
  BlockTable &table;
  StorageMap storage;
  const DenseMap<Operation *, int64_t> depths;
  DenseSet<Value> overwritten;
};

} // namespace

FailureOr<StorageMap> assignStorage(EntryOp entry, const LayoutMap &layouts, BlockTable &table) {
  return StorageAssigner(entry, layouts, table).run();
}

} // namespace hlx
