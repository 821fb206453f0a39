#include "compiler/ir/ModuleEditor.h"

#include "compiler/ir/Dropout.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {

ModuleEditor::ModuleEditor(ModuleOp module) : module(module), symbols(module) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    firstEntry = firstEntry ? firstEntry : entry.getOperation();
    for (Operation &op : *entry.getBody())
      if (auto random = dyn_cast<RandomOpInterface>(op))
        randomStreams = std::max(randomStreams, random.getStream() + 1);
  }
}

BufferOp ModuleEditor::addBuffer(Role role, StringRef name, RankedTensorType type) {
  mlir::OpBuilder builder(module.getContext());
  auto buffer = builder.create<BufferOp>(mlir::NameLoc::get(builder.getStringAttr(name)), role, name, type);
  symbols.insert(buffer, firstEntry ? firstEntry->getIterator() : module.getBody()->end());
  if (buffer.getSymName() != name)
    buffer.setLabel(name);
  return buffer;
}

BufferOp ModuleEditor::addCopy(BufferOp original, StringRef prefix) {
  BufferOp copy = addBuffer(original.getRole(), (prefix + original.getUserName()).str(), original.getTensorType());
  BufferOp::Properties properties = original.getProperties();
  properties.sym_name = copy.getSymNameAttr();
  properties.label = copy.getLabelAttr();
  copy.getProperties() = properties;
  return copy;
}

EntryOp ModuleEditor::addEntry(StringRef name) {
  // The host finds an entry by its symbol, so a buffer of the same name gives way.
  if (BufferOp rival = buffer(name)) {
    rival.setLabel(rival.getUserName());
    (void)symbols.renameToUnique(rival, {&symbols});
  }
  auto entry = mlir::OpBuilder(module.getContext()).create<EntryOp>(module.getLoc(), name);
  entry.getRegion().emplaceBlock();
  symbols.insert(entry);
  firstEntry = firstEntry ? firstEntry : entry.getOperation();
  return entry;
}

void ModuleEditor::erase(Operation *symbol) {
  if (symbol == firstEntry)
    firstEntry = symbol->getNextNode();
  symbols.erase(symbol);
}

BufferOp ModuleEditor::protocolInput(StringRef name, RankedTensorType type) {
  BufferOp found = buffer(name);
  return found ? found : addBuffer(Role::Input, name, type);
}

Value ModuleEditor::setting(Builder &builder, int slot) {
  auto type = RankedTensorType::get({step::SettingCount}, builder.getF32Type());
  return builder.element(builder.read(protocolInput(step::kSettings, type)), slot);
}

Value ModuleEditor::randomKey(Builder &builder) {
  auto type = RankedTensorType::get({step::RandomKeySlotCount}, builder.getI32Type());
  return builder.read(protocolInput(step::kRandomKey, type));
}

Value ModuleEditor::dropout(Builder &builder, Value input) {
  return dropoutAt(*this, builder, input, setting(builder, step::DropoutRate));
}

void ModuleEditor::addDropout(Builder &builder, AttentionOptions &options) {
  options.dropoutRate = setting(builder, step::DropoutRate);
  options.randomKey = randomKey(builder);
  options.stream = newRandomStream();
}

} // namespace hlx
