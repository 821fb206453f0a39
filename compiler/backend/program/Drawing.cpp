#include "compiler/backend/Backend.h"
#include "compiler/backend/target/GraphQueries.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

/// Names come from the model, so nothing in them may end a DOT string or act as an escape.
std::string escaped(StringRef name) {
  std::string text;
  for (char character : printable(name))
    text += character == '"' || character == '\\' ? std::string{'\\', character} : std::string(1, character);
  return text;
}

std::string describeType(Value value) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (int64_t size : shapeOf(value))
    stream << size << "x";
  stream << elementOf(value);
  return text;
}

std::string attributesOf(Operation *op) {
  if (auto kernel = dyn_cast<KernelOp>(op)) {
    std::string label = escaped(kernel.getTitle());
    for (const std::string &source : sourceNames(kernel.getLoc()))
      label += "\\n" + escaped(source);
    const char *colour = kernel.getRoot() == KernelRoot::Matmul      ? "lightblue"
                         : kernel.getRoot() == KernelRoot::Attention ? "plum"
                         : kernel.getRoot() == KernelRoot::Map       ? "white"
                                                                     : "palegreen";
    return joined("shape=box, style=\"rounded,filled\", fillcolor=", colour, ", label=\"", label, "\"");
  }
  auto buffer = op->getAttrOfType<mlir::FlatSymbolRefAttr>("buffer");
  return joined("shape=", isa<WriteOp>(op) ? "note" : "plaintext", ", label=\"",
                escaped(buffer ? buffer.getValue() : op->getName().stripDialect()), "\"");
}

} // namespace

std::string drawKernels(ModuleOp module) {
  std::string text =
      "digraph kernels {\n  node [fontname=Helvetica, fontsize=10];\n  edge [fontname=Helvetica, fontsize=8];\n";
  DenseMap<Operation *, size_t> numbers;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    text += joined("  subgraph \"cluster_", escaped(entry.getSymName()), "\" {\n    label=\"",
                   escaped(entry.getSymName()), "\";\n");
    for (Operation &op : *entry.getBody()) {
      if (isa<ReshapeOp>(op))
        continue;
      size_t number = numbers.size();
      numbers[&op] = number;
      text += joined("    n", number, " [", attributesOf(&op), "];\n");
      for (Value operand : op.getOperands())
        text += joined("    n", numbers.lookup(beforeReshapes(operand).getDefiningOp()), " -> n", number, " [label=\"",
                       describeType(operand), "\"];\n");
    }
    text += "  }\n";
  }
  return text + "}\n";
}

} // namespace hlx
