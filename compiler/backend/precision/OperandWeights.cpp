// Products read their weights in the target's operand type, without a cast at every step.
//   frozen:    cast(read @w)   ->   read @w, which is stored in that encoding
//   trained:   cast(read @w)   ->   read @w.operand, a copy that `update` writes together with the f32 master weight
#include "compiler/backend/precision/LowerEncodings.h"
#include "compiler/backend/precision/Precision.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/ir/ModuleEditor.h"
#include "compiler/weights/EncodeWeights.h"
#include "dialects/hlx/ElementTypes.h"
#include "runtime/plan/StepProtocol.h"

#include "llvm/ADT/MapVector.h"

namespace hlx {
namespace {

class OperandWeights {
public:
  OperandWeights(ModuleOp module, Type operandType) : module(module), editor(module), operandType(operandType) {}

  void run() {
    llvm::MapVector<Operation *, SmallVector<ReadOp>> reads;
    for (EntryOp entry : module.getOps<EntryOp>())
      for (ReadOp read : entry.getOps<ReadOp>())
        reads[editor.buffer(read.getBuffer())].push_back(read);

    for (auto &[op, bufferReads] : reads) {
      auto buffer = cast<BufferOp>(op);
      if (!buffer.isWeight() || !buffer.getTensorType().getElementType().isF32() ||
          llvm::none_of(bufferReads, [&](ReadOp read) { return feedsProduct(read); }))
        continue;
      if (buffer.getRole() == Role::Frozen)
        encodeInPlace(buffer, bufferReads);
      else
        readCopy(copyOf(buffer), bufferReads);
    }
    keepCopiesCurrent();
    for (EntryOp entry : module.getOps<EntryOp>())
      eraseDeadOps(entry);
  }

private:
  bool castsToOperand(Operation *op) const { return isa<CastOp>(op) && elementOf(op->getResult(0)) == operandType; }

  static bool reachesProduct(Operation *op) {
    return llvm::any_of(op->getUsers(), [](Operation *user) {
      return isMatmul(user) || isAttention(user) || (isView(user) && reachesProduct(user));
    });
  }

  /// A bias is cast too, but inside its kernel, where it loses nothing.
  bool feedsProduct(ReadOp read) const {
    return llvm::any_of(read->getUsers(),
                        [&](Operation *user) { return castsToOperand(user) && reachesProduct(user); });
  }

  void replaceCasts(Value weight, Value stored) {
    for (Operation *user : weight.getUsers())
      if (castsToOperand(user))
        user->getResult(0).replaceAllUsesWith(stored);
  }

  void readCopy(BufferOp copy, ArrayRef<ReadOp> reads) {
    for (ReadOp read : reads)
      replaceCasts(read, Builder::after(read).read(copy));
  }

  /// Other users, such as the lookup in a tied embedding, convert the stored values back to f32.
  void encodeInPlace(BufferOp buffer, ArrayRef<ReadOp> reads) {
    for (DequantizeOp values : encodeBuffer(editor, buffer, reads, *plainEncoding(hostElement(operandType)))) {
      replaceCasts(values, values.getStored());
      lowerDequantize(values);
    }
  }

  BufferOp copyOf(BufferOp buffer) {
    if (BufferOp known = copies.lookup(buffer))
      return known;
    BufferOp copy = editor.addBuffer(Role::Internal, (buffer.getSymName() + kOperandCopySuffix).str(),
                                     buffer.getTensorType().clone(operandType));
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
          builder.write(copy, builder.convert(write.getValue(), operandType));
        }
    EntryOp prepare = editor.entry(step::kPrepareEntry);
    Builder builder(prepare ? prepare : editor.addEntry(step::kPrepareEntry));
    for (auto [original, copy] : copies)
      if (!copy.getWithin())
        builder.write(copy, builder.convert(builder.read(cast<BufferOp>(original)), operandType));
  }

  ModuleOp module;
  ModuleEditor editor;
  Type operandType;
  llvm::MapVector<Operation *, BufferOp> copies;
};

} // namespace

void storeOperandWeights(ModuleOp module, Type operandType) { OperandWeights(module, operandType).run(); }

} // namespace hlx
