// quantize(views(read @w))   ->   read @w.integers, read @w.scales,      which the entry `prepare.w` writes once
//
// That takes a frozen weight whose rounded copies need no more bytes than it does, and that the step reads in no other
// way. The executor then keeps the copies on the device in its place. Generation goes on reading the weight itself.
// Weights that lie within one buffer count as one.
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

/// Each group is one rounded copy. Empty if the copies cannot take the weight's place.
SmallVector<SmallVector<Chain>> groupRoundings(BufferOp weight, ArrayRef<ReadOp> reads) {
  SmallVector<Chain> chains;
  if (!llvm::all_of(reads, [&](ReadOp read) { return findRoundings(read, {read}, chains); }))
    return {};
  SmallVector<SmallVector<Chain>> copies;
  int64_t bytes = 0;
  for (const Chain &chain : chains) {
    auto *known = llvm::find_if(copies, [&](ArrayRef<Chain> copy) { return computeTheSame(copy.front(), chain); });
    if (known == copies.end()) {
      known = &copies.emplace_back();
      bytes += bytesOf(chain.back()->getResult(0));
    }
    known->push_back(chain);
  }
  RankedTensorType type = weight.getTensorType();
  return bytes <= type.getNumElements() * deviceBytes(type.getElementType()) ? copies
                                                                             : SmallVector<SmallVector<Chain>>();
}

void prepareOnce(ModuleEditor &editor, StringRef weight, ArrayRef<SmallVector<Chain>> copies) {
  Builder preparation(editor.addEntry((step::kPreparationPrefix + weight).str()));
  for (ArrayRef<Chain> copy : copies) {
    Operation *last = nullptr;
    for (Operation *op : copy.front()) {
      Operation *next = preparation.clone(*op);
      if (last)
        next->setOperand(0, last->getResult(0));
      last = next;
    }
    StringRef rounded = cast<ReadOp>(copy.front().front()).getBuffer();
    for (auto [index, suffix] : llvm::enumerate(std::array{".integers", ".scales"})) {
      BufferOp buffer = editor.addBuffer(Role::Internal, (rounded + suffix).str(), typeOf(last->getResult(index)));
      preparation.write(buffer, last->getResult(index));
      for (const Chain &chain : copy)
        chain.back()->getResult(index).replaceAllUsesWith(Builder::before(chain.back()).read(buffer));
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
    if (SmallVector<SmallVector<Chain>> copies = groupRoundings(editor.buffer(weight), weightReads); !copies.empty())
      prepareOnce(editor, weight, copies);
  llvm::for_each(steps, eraseDeadOps);
}

} // namespace hlx
