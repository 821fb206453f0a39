#include "compiler/models/generation/WindowEntry.h"

#include "compiler/models/generation/Sampling.h"
#include "runtime/plan/GenerateProtocol.h"

namespace hlx {

LogicalResult addWindowGeneration(ModuleOp module) {
  auto buffers = module.getOps<BufferOp>();
  auto first = llvm::find_if(buffers, [](BufferOp buffer) { return buffer.getRole() == Role::Output; });
  if (first == buffers.end())
    return success();
  BufferOp output = *first;
  RankedTensorType type = output.getTensorType();
  if (type.getRank() != 3 || !type.getElementType().isF32() || type.getNumElements() == 0)
    return success();

  ModuleEditor editor(module);
  if (editor.entry(generate::kSampleFewEntry))
    return module.emitError("the model can generate already");
  int64_t vocabulary = type.getDimSize(2);
  SamplerBuffers sampler = addSamplers(editor, *module.getContext(), vocabulary, type.getDimSize(1));
  Builder b(editor.addEntry(generate::kPickEntry));
  Value position = b.reshape(cursorField(b, b.read(sampler.cursor), generate::Position), {1});
  b.write(sampler.logits, b.takeRows(b.reshape(b.read(output), {-1, vocabulary}), position));
  return success();
}

} // namespace hlx
