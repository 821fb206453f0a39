#include "compiler/training/ModelCall.h"

#include "mlir/IR/IRMapping.h"
#include "runtime/plan/CheckProtocol.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {

SmallVector<BufferOp> buffersWith(ModuleOp module, Role role) {
  return llvm::filter_to_vector(module.getOps<BufferOp>(), [&](BufferOp buffer) { return buffer.getRole() == role; });
}

BufferOp firstOutput(ModuleOp module) {
  DenseSet<StringRef> written;
  if (auto forward = module.lookupSymbol<EntryOp>(step::kForwardEntry))
    for (WriteOp write : forward.getOps<WriteOp>())
      written.insert(write.getBuffer());
  for (BufferOp output : buffersWith(module, Role::Output))
    if (written.contains(output.getSymName()))
      return output;
  return {};
}

bool isCheck(WriteOp write) { return write.getBuffer().starts_with(kCheckPrefix); }

Value ModelCaller::call(StringRef entry, const BufferSubstitutes &substitutes) {
  mlir::IRMapping copies;
  Value result;
  for (Operation &op : *editor.entry(entry).getBody()) {
    auto write = dyn_cast<WriteOp>(op);
    if (!write) {
      if (auto read = dyn_cast<ReadOp>(b.clone(op, copies)))
        if (BufferOp substitute = substitutes.lookup(editor.buffer(read.getBuffer())))
          read.setBuffer(substitute.getSymName());
      continue;
    }
    BufferOp buffer = editor.buffer(write.getBuffer());
    if (buffer == output)
      result = copies.lookup(write.getValue());
    else if (isCheck(write) || buffer.getRole() == Role::Penalty)
      collected[buffer].push_back(copies.lookup(write.getValue()));
    else if (movesStatistics && buffer.getRole() == Role::Parameter && movedWeights.insert(buffer).second)
      b.clone(op, copies);
  }
  return result;
}

SmallVector<Value> ModelCaller::finish() {
  SmallVector<Value> penalties;
  for (auto &[buffer, values] : collected) {
    Value total = values.front();
    for (Value value : llvm::drop_begin(values))
      total = b.add(total, value);
    if (buffer.getRole() == Role::Penalty)
      penalties.push_back(b.div(b.sumAll(total), double(values.size())));
    else
      b.write(buffer, total);
  }
  return penalties;
}

} // namespace hlx
