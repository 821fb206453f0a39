// Follows the token axis through the graph. Only causal attention may combine values along it.
#include "compiler/ir/AxisFlow.h"
#include "compiler/ir/ModuleEditor.h"
#include "compiler/transforms/recognise/Recognise.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

/// `input_ids`, or else the model's only input.
BufferOp findTokens(ModuleOp module) {
  SmallVector<BufferOp> inputs;
  for (BufferOp buffer : module.getOps<BufferOp>()) {
    if (buffer.getRole() != Role::Input || buffer.getUserName().starts_with("$"))
      continue;
    if (buffer.getUserName() == "input_ids")
      return buffer;
    inputs.push_back(buffer);
  }
  return inputs.size() == 1 && inputs[0].getTensorType().getElementType().isInteger(32) ? inputs[0] : BufferOp();
}

} // namespace

bool isCausal(ModuleOp module) {
  EntryOp forward = ModuleEditor(module).entry(step::kForwardEntry);
  BufferOp tokens = findTokens(module);
  auto buffers = module.getOps<BufferOp>();
  auto logits = llvm::find_if(buffers, [](BufferOp buffer) { return buffer.getRole() == Role::Output; });
  if (!forward || !tokens || logits == buffers.end())
    return false;
  ArrayRef<int64_t> shape = (*logits).getTensorType().getShape();
  if (shape.size() != 3 || shape.drop_back() != tokens.getTensorType().getShape() || product(shape) == 0)
    return false;

  AxisFlow analysis(shape[1]);
  for (Operation &op : *forward.getBody()) {
    if (auto read = dyn_cast<ReadOp>(op); read && read.getBuffer() == tokens.getSymName())
      analysis.strides[read] = 1;
    else if (auto write = dyn_cast<WriteOp>(op); write && write.getBuffer() == (*logits).getSymName())
      return isFloat(write.getValue()) && (shape[1] == 1 || analysis.strides.lookup(write.getValue()) == shape[2]);
    else
      analysis.visit(&op);
  }
  return false;
}

} // namespace hlx
