#include "compiler/backend/memory/InPlace.h"

#include "compiler/backend/target/GraphQueries.h"
#include "compiler/ir/Builder.h"

namespace hlx {
namespace {

/// Whether all of `reads` that overlap `target` have been used by the time `result` is written there.
bool oldValueIsDead(Value result, const Extent &target, ArrayRef<std::pair<ReadOp, Extent>> reads) {
  auto writer = result.getDefiningOp<KernelOp>();
  for (auto [read, extent] : reads) {
    if (!extent.overlaps(target))
      continue;
    for (mlir::OpOperand &use : read->getUses()) {
      Operation *user = use.getOwner();
      bool isSafe = user == writer ? extent.offset == target.offset && mayOverwrite(writer, use, result)
                                   : !isa<KernelOp>(user) || user->isBeforeInBlock(writer);
      if (!isSafe)
        return false;
    }
  }
  return true;
}

Value copyOf(Builder builder, Value value) {
  auto kernel = builder.make<KernelOp>(value.getType(), KernelRoot::Map, "copy", value);
  mlir::Block &body = kernel.getRegion().emplaceBlock();
  mlir::OpBuilder::atBlockEnd(&body).create<YieldOp>(kernel.getLoc(),
                                                     body.addArgument(value.getType(), kernel.getLoc()));
  return kernel.getResult(0);
}

/// Copying a new value would add a level to the entry's end. A small old value can be saved beside the first kernels
/// instead, if none of those reads it.
void saveSmallOldValues(EntryOp entry, const BlockTable &table) {
  constexpr int64_t kMostBytes = 4096;
  DenseMap<Operation *, int64_t> depths = findKernelDepths(entry);
  auto isLaterKernel = [&](Operation *user) { return isa<KernelOp>(user) && depths.lookup(user) > 1; };
  for (WriteOp write : writesThatNeedCopies(entry, table)) {
    if (bytesOf(write.getValue()) > kMostBytes || !beforeReshapes(write.getValue()).getDefiningOp<KernelOp>())
      continue;
    for (ReadOp read : llvm::to_vector(entry.getOps<ReadOp>()))
      if (read.getBuffer() == write.getBuffer() && llvm::all_of(read->getUsers(), isLaterKernel)) {
        read->moveBefore(&entry.getBody()->front());
        Value saved = copyOf(Builder::after(read), read);
        read.getResult().replaceAllUsesExcept(saved, saved.getDefiningOp());
      }
  }
}

void insertCopies(EntryOp entry, const BlockTable &table) {
  auto targets =
      llvm::map_to_vector(entry.getOps<WriteOp>(), [&](WriteOp write) { return table.buffer(write.getBuffer()); });
  auto isWritten = [&](const Extent &extent) {
    return llvm::any_of(targets, [&](const Extent &target) { return target.overlaps(extent); });
  };
  for (WriteOp write : writesThatNeedCopies(entry, table)) {
    Value value = beforeReshapes(write.getValue());
    // A buffer that is copied to another may itself be written, so its old value is saved before anything runs.
    if (auto read = value.getDefiningOp<ReadOp>(); read && isWritten(table.buffer(read.getBuffer()))) {
      read->moveBefore(&entry.getBody()->front());
      value = copyOf(Builder::after(read), value);
    }
    Builder atEnd(entry);
    write.getValueMutable().set(atEnd.reshape(copyOf(atEnd, value), shapeOf(write.getValue())));
    write->moveBefore(entry.getBody(), entry.getBody()->end());
  }
}

} // namespace

bool mayOverwrite(KernelOp kernel, mlir::OpOperand &operand, Value result) {
  Value argument = kernel.getBody()->getArgument(operand.getOperandNumber());
  if (sizeOf(argument) != sizeOf(result) || bytesOf(argument) != bytesOf(result))
    return false;
  switch (kernel.getRoot()) {
  case KernelRoot::Row: {
    // No barrier parts the threads that share a head within a row.
    SmallVector<ReductionSize> rows = rowSizesOf(kernel);
    return sizeOf(result) > 1 && isReadInStep(argument, true) && llvm::all_equal(rows) &&
           llvm::all_of(kernel.getOperands(), [&](Value other) { return sizeOf(other) <= sizeOf(result); }) &&
           rows.front().outer * rows.front().length == sizeOf(result);
  }
  case KernelRoot::Matmul: {
    size_t columnSums = columnSumsOf(kernel).size();
    return kernel.getNumResults() == 1 + columnSums && isReadInStep(argument, columnSums > 0);
  }
  case KernelRoot::Map:
  case KernelRoot::Column:
  case KernelRoot::Scatter:
  case KernelRoot::Insert:
    return isReadInStep(argument);
  default:
    return false;
  }
}

SmallVector<WriteOp> writesThatNeedCopies(EntryOp entry, const BlockTable &table) {
  DenseMap<size_t, SmallVector<std::pair<ReadOp, Extent>>> readsByBlock;
  for (ReadOp read : entry.getOps<ReadOp>()) {
    Extent extent = table.buffer(read.getBuffer());
    readsByBlock[extent.block].emplace_back(read, extent);
  }
  SmallVector<WriteOp> writes;
  DenseSet<Value> placed;
  for (WriteOp write : entry.getOps<WriteOp>()) {
    Value value = beforeReshapes(write.getValue());
    Extent target = table.buffer(write.getBuffer());
    if (value.getDefiningOp<KernelOp>() && !placed.contains(value) &&
        oldValueIsDead(value, target, readsByBlock[target.block]))
      placed.insert(value);
    else
      writes.push_back(write);
  }
  return writes;
}

void insertCopies(ModuleOp module) {
  BlockTable table(module, {});
  for (EntryOp entry : module.getOps<EntryOp>()) {
    saveSmallOldValues(entry, table);
    insertCopies(entry, table);
    eraseDeadOps(entry);
  }
}

} // namespace hlx
