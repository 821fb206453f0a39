#include "compiler/frontend/onnx/GraphImporter.h"

#include "compiler/frontend/onnx/OldOpsets.h"
#include "compiler/frontend/onnx/Operators.h"
#include "compiler/frontend/onnx/TorchRecords.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx::importer {
namespace {

/// A refusal that is about no single node.
struct ModelRefusal : Refusal {
  using Refusal::Refusal;
};

bool isSupported(const Node &node) {
  return node.opset > 0 && (findOperator(currentOperatorName(node)) || hasFunctionBody(node));
}

bool isDetached(const Node &node, size_t input) {
  return isDetachName(node.torch.name) || (input < node.torchInputs.size() && isDetachName(node.torchInputs[input]));
}

std::string describeNodes(ArrayRef<const Node *> nodes) {
  constexpr size_t kMaxNamed = 3;
  auto names = llvm::map_range(nodes.take_front(kMaxNamed), [](const Node *node) { return inQuotes(node->name); });
  return joined(nodes.size() == 1 ? "node " : "nodes ", llvm::join(names, ", "),
                nodes.size() > kMaxNamed ? joined(" and ", nodes.size() - kMaxNamed, " more") : "");
}

} // namespace

Type computeType(ElementType type, MLIRContext *context) {
  if (isFloatType(type))
    return mlir::Float32Type::get(context);
  return mlir::IntegerType::get(context, type == ElementType::Bool ? 1 : 32);
}

Value GraphImporter::makeConstant(Builder &builder, const HostTensor &tensor) {
  if (isFloatType(tensor.type)) {
    auto type = RankedTensorType::get(tensor.shape, builder.getF32Type());
    return builder.make<ConstantOp>(type, mlir::DenseElementsAttr::get(type, ArrayRef<float>(tensor.toFloats())));
  }
  Elements values(tensor.size());
  for (auto [index, value] : llvm::enumerate(values))
    value = tensor.at(int64_t(index));
  return tensor.type == ElementType::Bool ? builder.constant(builder.getI1Type(), tensor.shape, values)
                                          : makeIntegers(builder, tensor.shape, std::move(values));
}

Value GraphImporter::makeIntegers(Builder &builder, ArrayRef<int64_t> shape, Elements values) {
  Value constant = builder.constant(builder.getI32Type(), shape, values);
  wideIntegers.noteConstant(constant, std::move(values));
  return constant;
}

GraphImporter::GraphImporter(const OnnxModel &model, ModuleEditor &editor, EntryOp entry, WeightLookup lookupWeight)
    : fromPyTorch(model.fromPyTorch), uses(model.graph), editor(editor), entry(entry), main(model.graph),
      lookupWeight(std::move(lookupWeight)) {
  // A branch that is never taken may hold anything, so subgraphs are checked as they are imported.
  for (const Node &node : main.nodes)
    if (!isSupported(node))
      refuseUnsupported(node);
}

void GraphImporter::refuseUnsupported(const Node &found) const {
  std::map<std::string, std::vector<const Node *>> unsupported;
  main.forEachNode([&](const Node &node) {
    if (!isSupported(node))
      unsupported[node.op].push_back(&node);
  });
  unsupported.try_emplace(found.op, std::vector{&found});
  std::vector<std::string> parts;
  std::string_view hint;
  for (const auto &[op, nodes] : unsupported) {
    parts.push_back(joined(printable(op), " (", describeNodes(nodes), ")"));
    if (StringRef(op).contains("uantize") || StringRef(op).contains("Integer") || op.starts_with("QLinear"))
      hint = ". A quantized model cannot be trained; use its float export";
    else if (op.starts_with("com.microsoft.") && hint.empty())
      hint = ". ONNX Runtime's optimizer wrote some of these; use the export from before it ran";
  }
  throw ModelRefusal(joined("unsupported operators: ", llvm::join(parts, "; "), hint));
}

void GraphImporter::define(const std::string &name, Operand operand) {
  if (!scopes.back().values.try_emplace(name, std::move(operand)).second)
    refuse("the value ", inQuotes(name), " is defined twice");
}

Operand GraphImporter::lookup(const std::string &name) {
  for (const Scope &scope : llvm::reverse(scopes))
    if (auto found = scope.values.find(name); found != scope.values.end())
      return found->second;
  if (Operand weight = lookupWeight(name))
    return weight;
  for (const Node &node : scopes.back().graph->nodes)
    require(!llvm::is_contained(node.outputs, name), "the value ", inQuotes(name), " is used before node ",
            inQuotes(node.name), " computes it, so the graph has a cycle or is not sorted");
  refuse("nothing defines the value ", inQuotes(name));
}

std::vector<Operand> GraphImporter::importGraph(const Graph &graph, ArrayRef<Operand> inputs) {
  require(graph.inputs.size() == inputs.size(), "a subgraph takes ", graph.inputs.size(), " inputs, but gets ",
          inputs.size());
  steps += 1 + std::ssize(graph.nodes);
  if (steps > 2 * kMaxNodes)
    throw ModelRefusal(joined("with its loops unrolled, the model has more than ", kMaxNodes, " nodes, the limit"));
  scopes.push_back({&graph});
  for (auto [port, operand] : llvm::zip(graph.inputs, inputs))
    define(port.name, operand);
  if (&graph != &main) {
    Builder builder(entry);
    for (const Initializer &initializer : graph.initializers)
      define(initializer.name, {makeConstant(builder, initializer.tensor), initializer.tensor.type});
  }
  for (const Node &node : graph.nodes) {
    try {
      importNode(node);
    } catch (const ModelRefusal &) {
      throw;
    } catch (const Refusal &refusal) {
      refuse("node ", inQuotes(node.name), " (", printable(node.op), "): ", refusal.what());
    }
  }
  std::vector<Operand> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port &output : graph.outputs)
    outputs.push_back(lookup(output.name));
  scopes.pop_back();
  return outputs;
}

std::vector<Operand> GraphImporter::lookupInputs(const Node &node) {
  std::vector<Operand> inputs;
  inputs.reserve(node.inputs.size());
  for (auto [index, name] : llvm::enumerate(node.inputs)) {
    Operand &input = inputs.emplace_back(name.empty() ? Operand() : lookup(name));
    if (isDetached(node, index) && input.value && isFloat(input.value) && !constants.isConstant(input.value))
      input.value = Call(*this, node, {}).stopGradient(input.value);
  }
  return inputs;
}

std::vector<Operand> GraphImporter::runHandler(const Node &node, const std::vector<Operand> &inputs) {
  const Operator *handler = findOperator(currentOperatorName(node));
  if (!handler)
    return importFunctionBody(node, inputs);
  Operation *last = entry.getBody()->empty() ? nullptr : &entry.getBody()->back();
  Call call(*this, node, inputs);
  std::vector<Operand> outputs =
      node.opset < kFirstCurrentOpset ? importOldNode(*this, *handler, node, inputs) : call.run(*handler);
  SmallVector<Value> results;
  for (const Operand &output : outputs)
    if (output.value)
      results.push_back(output.value);
  if (!results.empty())
    wideIntegers.trace(call, last, results, outputs.front().type);
  checks.finishNode(results);
  return outputs;
}

void GraphImporter::importNode(const Node &node) {
  if (!isSupported(node))
    refuseUnsupported(node);
  std::vector<Operand> inputs = lookupInputs(node), outputs;
  try {
    outputs = runHandler(node, inputs);
  } catch (const Refusal &refusal) {
    paddedLists.explain(refusal, inputs);
    throw;
  }
  paddedLists.trace(node, inputs, outputs, constants);
  for (auto [index, name] : llvm::enumerate(node.outputs)) {
    if (name.empty())
      continue;
    require(index < outputs.size() && outputs[index], "output ", index, " is not supported");
    define(name, outputs[index]);
  }
}

std::vector<Operand> GraphImporter::importFunctionBody(const Node &node, ArrayRef<Operand> inputs) {
  std::vector<Port> ports;
  std::vector<Operand> arguments;
  for (auto [name, operand] : llvm::zip(node.inputs, inputs)) {
    if (name.empty() || llvm::any_of(ports, [&](const Port &port) { return port.name == name; }))
      continue;
    require(!operand.sequence, "sequences are not supported here");
    ports.push_back({name, operand.type, std::vector<Dimension>()});
    for (int64_t size : shapeOf(operand.value))
      ports.back().shape->push_back({size});
    arguments.push_back(operand);
  }
  std::vector<Operand> results = importGraph(expandFunctionBody(node, ports), arguments);
  for (auto [index, name] : llvm::enumerate(node.outputs))
    if (name.empty())
      results.insert(results.begin() + std::ptrdiff_t(index), Operand());
  return results;
}

} // namespace hlx::importer
