// quantize(views(read @w))   ->   read @w.integers, read @w.scales,      which the entry `prepare.w` writes once
//
// That takes a frozen weight whose rounded copies need no more bytes than it does, and that the step reads in no other
// way. The executor then keeps the copies on the device in its place. Generation goes on reading the weight itself.
// Weights that lie within one buffer count as one.
//
// A weight in blocks is smaller than its copies, and stays. Only the scales of its columns are prepared, which would
// take a pass of their own at each step:
//   quantize_columns(views(read @w))   ->   quantize_columns(views(read @w), read @w.scales)
#include "compiler/backend/precision/Precision.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/ir/ModuleEditor.h"
#include "runtime/plan/StepProtocol.h"

#include "llvm/ADT/MapVector.h"

namespace hlx {
namespace {

/// The ops from a read to a quantize op, each the only operand of the next.
using Chain = SmallVector<Operation *>;

/// Adds each way in which the value is rounded, and says whether nothing else uses it.
bool findRoundings(Value value, const Chain &before, SmallVector<Chain> &chains) {
  return llvm::all_of(value.getUses(), [&](mlir::OpOperand &use) {
    Operation *op = use.getOwner();
    if (isa<AfterOp>(op))
      return !isAnchor(use) && findRoundings(op->getResult(0), before, chains);
    Chain chain = before;
    chain.push_back(op);
    if (isa<QuantizeRowsOp, QuantizeColumnsOp>(op)) {
      chains.push_back(std::move(chain));
      return true;
    }
    return op->getNumOperands() == 1 && (isView(op) || isa<CastOp, DequantizeOp>(op)) &&
           findRoundings(op->getResult(0), chain, chains);
  });
}

bool computeTheSame(const Chain &first, const Chain &second) {
  return llvm::equal(first, second, [](Operation *a, Operation *b) {
    return a->getName() == b->getName() && a->getAttrDictionary() == b->getAttrDictionary() &&
           a->getResultTypes() == b->getResultTypes();
  });
}

/// The chains that make the same rounded copy.
using Copy = SmallVector<Chain>;

/// Empty if the step also reads the weight in another way.
SmallVector<Copy> groupRoundings(ArrayRef<ReadOp> reads) {
  SmallVector<Chain> chains;
  if (!llvm::all_of(reads, [&](ReadOp read) { return findRoundings(read, {read}, chains); }))
    return {};
  SmallVector<Copy> copies;
  for (const Chain &chain : chains) {
    auto *known = llvm::find_if(copies, [&](const Copy &copy) { return computeTheSame(copy.front(), chain); });
    (known == copies.end() ? copies.emplace_back() : *known).push_back(chain);
  }
  return copies;
}

bool fitInPlaceOf(BufferOp weight, ArrayRef<Copy> copies) {
  int64_t bytes = 0;
  for (const Copy &copy : copies)
    bytes += bytesOf(copy.front().back()->getResult(0));
  RankedTensorType type = weight.getTensorType();
  return bytes <= type.getNumElements() * deviceBytes(type.getElementType());
}

/// Returns the copy of the chain's last op.
Operation *cloneChain(Builder &b, const Chain &chain) {
  Operation *last = nullptr;
  for (Operation *op : chain) {
    Operation *next = b.clone(*op);
    if (last)
      next->setOperand(0, last->getResult(0));
    last = next;
  }
  return last;
}

void prepareOnce(ModuleEditor &editor, BufferOp weight, SmallVector<Copy> copies) {
  bool replacesWeight = fitInPlaceOf(weight, copies);
  if (!replacesWeight)
    llvm::erase_if(copies, [](const Copy &copy) { return !isa<QuantizeColumnsOp>(copy.front().back()); });
  if (copies.empty())
    return;
  Builder preparation(editor.addEntry((step::kPreparationPrefix + weight.getSymName()).str()));
  for (const Copy &copy : copies) {
    Operation *rounding = cloneChain(preparation, copy.front());
    auto keep = [&](Value result, StringRef suffix) {
      StringRef rounded = cast<ReadOp>(copy.front().front()).getBuffer();
      BufferOp buffer = editor.addBuffer(Role::Internal, (rounded + suffix).str(), typeOf(result));
      preparation.write(buffer, result);
      return buffer;
    };
    BufferOp integers = replacesWeight ? keep(rounding->getResult(0), ".integers") : BufferOp();
    BufferOp scales = keep(rounding->getResult(1), ".scales");
    for (const Chain &chain : copy) {
      Builder b = Builder::before(chain.back());
      if (replacesWeight)
        chain.back()->replaceAllUsesWith(ValueRange{b.read(integers), b.read(scales)});
      else
        cast<QuantizeColumnsOp>(chain.back()).getKnownScalesMutable().assign(b.read(scales));
    }
  }
}

} // namespace

void prepareFrozenWeights(ModuleOp module) {
  ModuleEditor editor(module);
  auto steps = llvm::filter_to_vector(module.getOps<EntryOp>(), [](EntryOp entry) { return !fillsCaches(entry); });
  llvm::MapVector<StringRef, SmallVector<ReadOp>> reads;
  for (EntryOp entry : steps)
    for (ReadOp read : entry.getOps<ReadOp>())
      if (BufferOp buffer = editor.buffer(read.getBuffer()); buffer.getRole() == Role::Frozen)
        reads[buffer.getWithin().value_or(read.getBuffer())].push_back(read);

  for (const auto &[weight, weightReads] : reads)
    prepareOnce(editor, editor.buffer(weight), groupRoundings(weightReads));
  llvm::for_each(steps, eraseDeadOps);
}

} // namespace hlx
