// cast(read @w)   ->   read @w.narrow, where `update` writes the copy together with the f32 weight.
#include "compiler/backend/precision/Precision.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/ir/ModuleEditor.h"
#include "runtime/plan/StepProtocol.h"

#include "llvm/ADT/MapVector.h"

namespace hlx {
namespace {

class WeightNarrower {
public:
  WeightNarrower(ModuleOp module, Type narrow) : module(module), editor(module), narrow(narrow) {}

  void run() {
    llvm::MapVector<Operation *, SmallVector<ReadOp>> reads;
    for (EntryOp entry : module.getOps<EntryOp>())
      for (ReadOp read : entry.getOps<ReadOp>())
        reads[editor.buffer(read.getBuffer())].push_back(read);

    for (auto &[op, bufferReads] : reads) {
      auto buffer = cast<BufferOp>(op);
      bool isWeight = buffer.getRole() == Role::Parameter || buffer.getRole() == Role::Frozen;
      if (!isWeight || !buffer.getTensorType().getElementType().isF32() ||
          llvm::none_of(bufferReads, [&](ReadOp read) { return feedsProduct(read); }))
        continue;
      if (buffer.getRole() == Role::Frozen)
        narrowInPlace(buffer, bufferReads);
      else
        readCopy(copyOf(buffer), bufferReads);
    }
    keepCopiesCurrent();
    for (EntryOp entry : module.getOps<EntryOp>())
      eraseDeadOps(entry);
  }

private:
  bool isNarrowing(Operation *op) const { return isa<CastOp>(op) && elementOf(op->getResult(0)) == narrow; }

  static bool reachesProduct(Operation *op) {
    return llvm::any_of(op->getUsers(), [](Operation *user) {
      return isMatmul(user) || isAttention(user) || (isView(user) && reachesProduct(user));
    });
  }

  /// A bias is cast too, but inside its kernel, where it loses nothing.
  bool feedsProduct(ReadOp read) const {
    return llvm::any_of(read->getUsers(), [&](Operation *user) { return isNarrowing(user) && reachesProduct(user); });
  }

  void readCopy(BufferOp copy, ArrayRef<ReadOp> reads) {
    for (ReadOp read : reads) {
      Value replacement = Builder::after(read).read(copy);
      for (Operation *user : read->getUsers())
        if (isNarrowing(user))
          user->getResult(0).replaceAllUsesWith(replacement);
    }
  }

  /// Other users, such as the lookup in a tied embedding, widen the narrow weight again.
  void narrowInPlace(BufferOp buffer, ArrayRef<ReadOp> reads) {
    if (!buffer.getDeclared())
      buffer.setDeclared(buffer.getTensorType().getElementType());
    buffer.setType(buffer.getTensorType().clone(narrow));
    readCopy(buffer, reads);
    for (ReadOp read : reads) {
      Builder builder = Builder::after(read);
      read.replaceAllUsesWith(builder.convert(builder.read(buffer), builder.getF32Type()));
    }
  }

  BufferOp copyOf(BufferOp buffer) {
    if (BufferOp known = copies.lookup(buffer))
      return known;
    BufferOp copy =
        editor.addBuffer(Role::Internal, (buffer.getSymName() + ".narrow").str(), buffer.getTensorType().clone(narrow));
    if (buffer.getWithin()) {
      copy.setWithin(copyOf(editor.buffer(*buffer.getWithin())).getSymName());
      copy.setOffset(buffer.getOffset());
    }
    return copies[buffer] = copy;
  }

  void keepCopiesCurrent() {
    if (copies.empty())
      return;
    for (EntryOp entry : module.getOps<EntryOp>())
      for (WriteOp write : llvm::to_vector(entry.getOps<WriteOp>()))
        if (BufferOp copy = copies.lookup(editor.buffer(write.getBuffer()))) {
          Builder builder = Builder::after(write);
          builder.write(copy, builder.convert(write.getValue(), narrow));
        }
    EntryOp prepare = editor.entry(step::kPrepareEntry);
    Builder builder(prepare ? prepare : editor.addEntry(step::kPrepareEntry));
    for (auto [original, copy] : copies)
      if (!copy.getWithin())
        builder.write(copy, builder.convert(builder.read(cast<BufferOp>(original)), narrow));
  }

  ModuleOp module;
  ModuleEditor editor;
  Type narrow;
  llvm::MapVector<Operation *, BufferOp> copies;
};

} // namespace

void storeNarrowWeights(ModuleOp module, Type narrow) { WeightNarrower(module, narrow).run(); }

} // namespace hlx
