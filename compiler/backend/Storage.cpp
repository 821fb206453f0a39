#include "compiler/backend/Storage.h"

#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/ir/Builder.h"

namespace hlx {
namespace {

/// Whether a kernel may write a result over one of its operands: each thread reads an element before it writes it,
/// and no other thread reads that element.
bool mayOverwrite(KernelOp kernel, unsigned operand, unsigned result) {
  Value argument = kernel.getBody()->getArgument(operand), output = kernel.getResult(result);
  if (sizeOf(argument) != sizeOf(output) || bytesOf(argument) != bytesOf(output))
    return false;
  switch (kernel.getRoot()) {
  case KernelRoot::Row:
    return sizeOf(output) > 1 && isReadInStep(argument, true) &&
           llvm::all_of(kernel.getOperands(), [&](Value other) { return sizeOf(other) <= sizeOf(output); }) &&
           llvm::any_of(*kernel.getBody(), [&](Operation &op) {
             return isa<ReduceOp, NormOp, SoftmaxOp, CrossEntropyOp>(op) && sizeOf(op.getOperand(0)) == sizeOf(output);
           });
  case KernelRoot::Matmul:
    return kernel.getNumResults() == 1 && isReadInStep(argument);
  case KernelRoot::Map:
  case KernelRoot::Column:
  case KernelRoot::Scatter:
  case KernelRoot::Insert:
    return isReadInStep(argument);
  default:
    return false;
  }
}

class StorageAssigner {
public:
  StorageAssigner(EntryOp entry, BlockTable &table) : entry(entry), table(table) {}

  FailureOr<StorageMap> run() {
    for (Operation &op : *entry.getBody()) {
      if (auto read = dyn_cast<ReadOp>(op)) {
        storage[read] = {table.buffer(read.getBuffer())};
        readsByBlock[storage[read].extent.block].push_back(read);
      } else if (auto constant = dyn_cast<ConstantOp>(op)) {
        storage[constant] = {table.constant(cast<mlir::DenseElementsAttr>(constant.getValue()))};
      }
    }
    placeWrites();
    for (ConcatOp concat : entry.getOps<ConcatOp>())
      placeParts(concat);
    for (KernelOp kernel : entry.getOps<KernelOp>()) {
      size_t depth = 0;
      for (Value operand : kernel.getOperands())
        depth = std::max(depth, depthOf(operand) + 1);
      depths[kernel] = depth;
    }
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
  void placeWrites() {
    SmallVector<std::pair<Value, Extent>> copies;
    for (WriteOp write : entry.getOps<WriteOp>()) {
      Value value = beforeReshapes(write.getValue());
      Extent target = table.buffer(write.getBuffer());
      if (!storage.contains(value) && oldValueIsDead(cast<mlir::OpResult>(value), target))
        storage[value] = {target};
      else
        copies.emplace_back(value, target);
    }
    // A buffer that is copied to another may itself be written, so its old value is saved before anything runs.
    for (auto &[value, target] : copies)
      if (value.getDefiningOp<ReadOp>() && isWritten(storage[value].extent))
        value = copy(Builder::after(value.getDefiningOp()), value, true);
    for (auto [value, target] : copies)
      storage[copy(Builder(entry), value, false)] = {target};
  }

  bool isWritten(const Extent &extent) {
    return llvm::any_of(entry.getOps<WriteOp>(),
                        [&](WriteOp write) { return table.buffer(write.getBuffer()).overlaps(extent); });
  }

  Value copy(Builder builder, Value value, bool atStart) {
    auto kernel = builder.make<KernelOp>(value.getType(), KernelRoot::Map, "copy", value);
    mlir::Block &body = kernel.getRegion().emplaceBlock();
    mlir::OpBuilder::atBlockEnd(&body).create<YieldOp>(kernel.getLoc(),
                                                       body.addArgument(value.getType(), kernel.getLoc()));
    if (atStart) {
      kernel->moveBefore(&entry.getBody()->front());
      value.getDefiningOp()->moveBefore(kernel);
    }
    return kernel.getResult(0);
  }

  /// Whether all that reads `target` has done so by the time `result` is written.
  bool oldValueIsDead(mlir::OpResult result, const Extent &target) {
    auto writer = cast<KernelOp>(result.getOwner());
    for (ReadOp read : readsByBlock.lookup(target.block)) {
      const Extent &extent = storage[read].extent;
      if (!extent.overlaps(target))
        continue;
      for (mlir::OpOperand &use : read->getUses()) {
        bool isSafe = use.getOwner() == writer
                          ? extent.offset == target.offset &&
                                mayOverwrite(writer, use.getOperandNumber(), result.getResultNumber())
                          : !isa<KernelOp>(use.getOwner()) || use.getOwner()->isBeforeInBlock(writer);
        if (!isSafe)
          return false;
      }
    }
    return true;
  }

  void placeParts(ConcatOp concat) {
    Extent whole = table.temporary(bytesOf(concat));
    storage[concat] = {whole};
    int64_t pitch = product(shapeOf(concat).drop_front(concat.getAxis())), start = 0;
    int64_t elementBytes = deviceBytes(elementOf(concat));
    for (Value part : concat.getInputs()) {
      Layout layout{product(shapeOf(part).drop_front(concat.getAxis())), pitch};
      Extent extent{whole.block, uint64_t(start * elementBytes), uint64_t(layout.extent(sizeOf(part)) * elementBytes)};
      storage[beforeReshapes(part)] = {extent, layout};
      start += layout.rowLength;
    }
  }

  size_t depthOf(Value value) const {
    Operation *op = beforeReshapes(value).getDefiningOp();
    size_t depth = depths.lookup(op);
    if (isa<ConcatOp>(op))
      for (Value part : op->getOperands())
        depth = std::max(depth, depthOf(part));
    return depth;
  }

  /// Rows of an awkward length, such as 50257, are padded so that each starts aligned for vector and matrix loads.
  static Layout paddedLayout(Value value) {
    constexpr int64_t kMinLength = 64, kAlignedElements = 8, kLineElements = 64;
    int64_t length = rankOf(value) < 2 ? 0 : shapeOf(value).back();
    if (length < kMinLength || length % kAlignedElements == 0 || sizeOf(value) == length)
      return {};
    return {length, roundUp(length, length < 16 * kLineElements ? kAlignedElements : kLineElements)};
  }

  void placeTemporary(KernelOp kernel, mlir::OpResult result) {
    constexpr int64_t kWorthReusing = 1 << 20;
    Layout layout = paddedLayout(result);
    for (mlir::OpOperand &use : kernel->getOpOperands()) {
      Storage old = storage.lookup(use.get());
      bool isLastUser = llvm::all_of(use.get().getUsers(), [&](Operation *user) {
        return user == kernel || (isa<KernelOp>(user) && depths.lookup(user) < depths.lookup(kernel));
      });
      if (bytesOf(result) >= kWorthReusing && table.blocks[old.extent.block].isTemporary && old.layout == layout &&
          isLastUser && mayOverwrite(kernel, use.getOperandNumber(), result.getResultNumber()) &&
          overwritten.insert(use.get()).second) {
        storage[result] = old;
        return;
      }
    }
    int64_t bytes = layout.extent(sizeOf(result)) * deviceBytes(elementOf(result));
    storage[result] = {table.temporary(roundUp(bytes, 4)), layout};
  }

  bool insertsInPlace(KernelOp kernel) {
    auto base = dyn_cast<mlir::BlockArgument>(beforeReshapes((*kernel.getOps<InsertOp>().begin()).getBase()));
    return base &&
           storage.lookup(kernel.getOperand(base.getArgNumber())).extent.overlaps(storage[kernel.getResult(0)].extent);
  }

  EntryOp entry;
  BlockTable &table;
  StorageMap storage;
  DenseMap<size_t, SmallVector<ReadOp>> readsByBlock;
  /// The length of the longest chain of kernels that ends in each.
  DenseMap<Operation *, size_t> depths;
  DenseSet<Value> overwritten;
};

} // namespace

FailureOr<StorageMap> assignStorage(EntryOp entry, BlockTable &table) { return StorageAssigner(entry, table).run(); }

} // namespace hlx
