#include "compiler/backend/program/KernelKey.h"

namespace hlx {

// MLIR keeps one copy of each name, type and attribute, so their addresses stand for them.
KernelKey keyOf(const KernelContext &context) {
  KernelKey key;
  auto add = [&](auto uniqued) { key.push_back(reinterpret_cast<intptr_t>(uniqued.getAsOpaquePointer())); };
  add(context.kernel->getAttrDictionary());
  for (Value tensor : llvm::concat<Value>(context.kernel->getOperands(), context.kernel->getResults())) {
    Layout layout = context.layouts.lookup(tensor);
    add(tensor.getType());
    key.insert(key.end(), {layout.rowLength, layout.pitch});
  }

  DenseMap<Value, intptr_t> numbers;
  auto define = [&](ValueRange values) {
    for (Value value : values) {
      add(value.getType());
      numbers.try_emplace(value, numbers.size());
    }
  };
  define(context.body().getArguments());
  for (Operation &op : context.body()) {
    add(op.getName());
    add(op.getAttrDictionary());
    for (Value operand : op.getOperands())
      key.push_back(numbers.at(operand));
    define(op.getResults());
  }
  return key;
}

} // namespace hlx
