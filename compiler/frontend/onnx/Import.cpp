#include "compiler/frontend/onnx/Import.h"

#include "compiler/frontend/onnx/Dimensions.h"
#include "compiler/frontend/onnx/Operators.h"
#include "compiler/frontend/onnx/TorchRecords.h"
#include "compiler/frontend/onnx/Weights.h"
#include "compiler/ir/IndexLimits.h"
#include "compiler/ir/Queries.h"
#include "mlir/IR/Verifier.h"
#include "runtime/plan/StepProtocol.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Path.h"

namespace hlx {
namespace importer {
namespace {

/// For each weight, the glob that freezes it or nothing. A tied weight is frozen under any of its names.
std::vector<StringRef> matchFrozen(ArrayRef<Weight> weights, ArrayRef<std::string> globs) {
  std::vector<StringRef> frozenBy(weights.size());
  for (const std::string &glob : globs) {
    std::optional<llvm::GlobPattern> pattern = llvm::expectedToOptional(llvm::GlobPattern::create(glob));
    auto matches = [&](const std::string &name) { return name == glob || (pattern && pattern->match(name)); };
    bool any = false;
    for (auto [index, weight] : llvm::enumerate(weights)) {
      if (!matches(weight.name) && !matches(weight.origin))
        continue;
      frozenBy[weight.kind == Weight::Tied ? weight.parameter : index] = glob;
      any = true;
    }
    require(any, "--freeze ", inQuotes(glob), " matches no tensor of the model");
  }
  return frozenBy;
}

Type declaredType(ElementType type, mlir::Builder &builder) {
  switch (type) {
  case ElementType::F16:
    return builder.getF16Type();
  case ElementType::BF16:
    return builder.getBF16Type();
  case ElementType::F64:
    return builder.getF64Type();
  case ElementType::I8:
  case ElementType::I16:
  case ElementType::I64:
    return builder.getIntegerType(8 * elementBytes(type));
  case ElementType::U8:
  case ElementType::U16:
  case ElementType::U32:
  case ElementType::U64:
    return builder.getIntegerType(8 * elementBytes(type), /*isSigned=*/false);
  default:
    return computeType(type, builder.getContext());
  }
}

/// Builds the module for one choice of input shapes.
class ModelBuilder {
public:
  ModelBuilder(const OnnxModel &source, ArrayRef<Weight> weights, ArrayRef<StringRef> frozenBy, Location location)
      : graph(source.graph), weights(weights), frozenBy(frozenBy), model{.module = ModuleOp::create(location)},
        editor(*model.module), entry(editor.addEntry(step::kForwardEntry)), builder(entry), buffers(weights.size()),
        values(weights.size()),
        importer(source, editor, entry, [this](const std::string &name) { return lookup(name); }) {
    for (auto [index, weight] : llvm::enumerate(weights))
      indices[weight.name] = index;
  }

  Model build(const InputShapes &inputs) {
    std::vector<Operand> arguments;
    for (auto [port, shape] : llvm::zip(graph.inputs, inputs.shapes))
      arguments.push_back({readInput(port, shape, inputs.hasEmptyPast), *port.type});
    require(!graph.outputs.empty(), "the graph has no outputs");
    for (auto [port, result] : llvm::zip(graph.outputs, importer.importGraph(graph, arguments)))
      writeOutput(port, result);
    for (auto [buffer, next] : importer.runningStatistics)
      builder.write(cast<BufferOp>(buffer), next);
    importer.paddedLists.dropPadding(entry);
    limitIndices(*model.module);
    importer.checks.emit(editor, entry, importer.constants);

    dropoutRatios = importer.dropoutRatios;
    model.training.dropout = dropoutRatios.empty() ? 0 : *dropoutRatios.rbegin();
    model.dimensions = inputs.dimensions;
    removeUnused();
    checkPositions();
    return std::move(model);
  }

  std::set<double> dropoutRatios;

private:
  Operand lookup(const std::string &name) {
    auto found = indices.find(name);
    return found == indices.end() ? Operand() : Operand{valueOf(found->second), weights[found->second].tensor.type};
  }

  BufferOp addBuffer(Role role, const std::string &name, const std::string &symbol, ArrayRef<int64_t> shape,
                     ElementType type) {
    require(!name.empty() && name[0] != '$' && symbol[0] != '$', "the name ", inQuotes(name),
            " is empty or starts with '$', which is kept for the tensors of the training step");
    BufferOp buffer =
        editor.addBuffer(role, symbol, RankedTensorType::get(shape, computeType(type, entry.getContext())));
    if (buffer.getUserName() != name)
      buffer.setLabel(name);
    if (Type declared = declaredType(type, builder);
        (role == Role::Input || role == Role::Output) && declared != buffer.getTensorType().getElementType())
      buffer.setDeclared(declared);
    builder.location = buffer.getLoc();
    return buffer;
  }

  Value readInput(const Port &port, ArrayRef<int64_t> shape, bool hasEmptyPast) {
    // Optimum's merged decoders hold a graph with a past and one without, and this input chooses.
    if (hasEmptyPast && port.name == "use_cache_branch")
      return builder.splat(computeType(*port.type, entry.getContext()), shape, 0);
    Value value = builder.read(addBuffer(Role::Input, port.name, port.name, shape, *port.type));
    return sizeOf(value) == 0 ? builder.splatLike(value, 0) : value;
  }

  void writeOutput(const Port &port, const Operand &result) {
    std::string what = "output " + inQuotes(port.name);
    require(!result.sequence, what, " is a sequence; only tensors are supported");
    require(outputNames.insert(port.name).second, what, " is listed twice");
    ElementType type = port.type.value_or(result.type);
    require(computeType(type, entry.getContext()) == elementOf(result.value), what, " is declared as ", typeName(type),
            ", but is ", describe(result.value));
    Node output{"output", port.name};
    Call call(importer, output, {});
    importer.wideIntegers.checkUnsaturated(call, result.value);
    importer.checks.finishNode(result.value);
    builder.write(addBuffer(Role::Output, port.name, port.name, shapeOf(result.value), type), result.value);
  }

  Value valueOf(size_t index) {
    if (values[index])
      return values[index];
    const Weight &weight = weights[index];
    if (weight.kind == Weight::Tied) {
      Value parameter = valueOf(weight.parameter);
      return values[index] = weight.isTransposed ? builder.swapAxes(parameter, 0, 1) : parameter;
    }
    builder.location = mlir::NameLoc::get(builder.getStringAttr(weight.name));
    if (weight.kind == Weight::Constant)
      return values[index] = importer.makeConstant(builder, weight.tensor);
    Role role = frozenBy[index].empty() ? Role::Parameter : Role::Frozen;
    Shape shape = weight.trainedPart().shape;
    buffers[index] = addBuffer(role, weight.name, weight.origin, shape, weight.tensor.type);
    // Gains and biases are the tensors with at most one long axis.
    buffers[index].setNoDecay(role == Role::Parameter && llvm::count(shape, 1) + 2 > std::ssize(shape));
    Value value = builder.read(buffers[index]);
    return values[index] = weight.isRepeated ? builder.broadcast(value, weight.tensor.shape) : value;
  }

  /// The trainer counts positions from zero, so the table must be as long as the sequence.
  void checkPositions() {
    BufferOp positions = editor.buffer("position_ids");
    if (!positions || !positions.getIndexLimit() || positions.getTensorType().getRank() != 2)
      return;
    int64_t length = positions.getTensorType().getDimSize(1);
    require(length <= *positions.getIndexLimit(), "the sequence has ", length, " tokens, but the model has only ",
            *positions.getIndexLimit(), " positions");
  }

  /// Drops the shape arithmetic, and the weights that no output needs.
  void removeUnused() {
    eraseDeadOps(entry);
    DenseSet<StringRef> read;
    for (ReadOp op : entry.getOps<ReadOp>())
      read.insert(op.getBuffer());
    for (auto [weight, buffer, glob] : llvm::zip(weights, buffers, frozenBy)) {
      TensorNote note{weight.name, weight.kind == Weight::Tied ? TensorNote::Tied : TensorNote::Constant,
                      weight.reason};
      if (buffer && read.contains(buffer.getSymName())) {
        model.weights[weight.name] = weight.trainedPart();
        note.kind = glob.empty() ? TensorNote::Trainable : TensorNote::Frozen;
        note.reason = glob.empty() ? weight.reason : "it matches --freeze " + inQuotes(glob);
      } else if (weight.kind == Weight::Parameter) {
        note.reason = "no output depends on it";
        if (buffer)
          editor.erase(buffer);
      }
      if (isFloatType(weight.tensor.type))
        model.notes.push_back(note);
    }
  }

  const Graph &graph;
  ArrayRef<Weight> weights;
  ArrayRef<StringRef> frozenBy;
  Model model;
  ModuleEditor editor;
  EntryOp entry;
  Builder builder;
  llvm::StringMap<size_t> indices;
  std::vector<BufferOp> buffers;
  std::vector<Value> values;
  GraphImporter importer;
  std::set<std::string> outputNames;
};

std::string firstFew(ArrayRef<std::string> names) {
  constexpr size_t kMaxNamed = 3;
  return llvm::join(llvm::map_range(names.take_front(kMaxNamed), inQuotes), ", ") +
         (names.size() > kMaxNamed ? ", ..." : "");
}

void warnOfLostParameters(const Weights &weights, Location location) {
  if (!weights.lost.empty())
    mlir::emitWarning(location) << "the export lost " << weights.lost.size() << " of the model's parameters ("
                                << firstFew(weights.lost)
                                << "): they were unused, or were merged with equal tensors and will not train apart. "
                                   "Export with optimize=False to keep them";
  if (!weights.foldedBiases.empty())
    mlir::emitWarning(location) << "the export holds attention biases (" << firstFew(weights.foldedBiases)
                                << ") in place of what they were computed from, so each element trains by itself. "
                                   "Export with optimize=False, or do_constant_folding=False for TorchScript";
}

/// A call that takes a detached tensor which no node computes shows that the exporter's optimizer has run.
void warnOfDroppedDetach(const Graph &graph, Location location) {
  std::set<std::string> taken;
  for (const Node &node : graph.nodes)
    std::ranges::copy_if(node.torch.tensors, std::inserter(taken, taken.end()), isDetachName);
  for (const Node &node : graph.nodes)
    taken.erase(node.torch.name);
  if (!taken.empty())
    mlir::emitWarning(location) << "the exporter removed the model's calls of detach(). Gradients stop where the file "
                                   "still shows them, but it may not show all. Export with optimize=False to keep them";
}

Model importModel(const std::string &path, const ImportOptions &options, Location location) {
  OnnxModel source = readModel(path);
  Weights weights = classifyWeights(source);
  std::vector<StringRef> frozenBy = matchFrozen(weights.all, options.freeze);

  // The file does not say how many positions the model has, so a default sequence shrinks until it fits.
  constexpr int64_t kShortestDefault = 8;
  std::string firstCause;
  for (int64_t sequence = kDefaultSequence;; sequence /= 2) {
    InputShapes inputs = bindDimensions(source.graph.inputs, options.dims, sequence);
    try {
      ModelBuilder builder(source, weights.all, frozenBy, location);
      Model model = builder.build(inputs);
      model.name = llvm::sys::path::stem(path);
      warnOfLostParameters(weights, location);
      warnOfDroppedDetach(source.graph, location);
      if (builder.dropoutRatios.size() > 1)
        mlir::emitWarning(location) << joined("the Dropout nodes have several ratios, but a run has one; it is ",
                                              model.training.dropout, " unless --dropout is given");
      return model;
    } catch (const Refusal &refusal) {
      firstCause = firstCause.empty() ? refusal.what() : firstCause;
      require(inputs.usesDefaultSequence, firstCause);
      require(sequence > kShortestDefault, firstCause, " (with the default sequence of ", kDefaultSequence,
              "; --dim sequence=N sets another)");
    }
  }
}

} // namespace
} // namespace importer

FailureOr<Model> importOnnx(const std::string &path, const ImportOptions &options, MLIRContext &context) {
  context.loadDialect<HlxDialect>();
  Location location = mlir::UnknownLoc::get(&context);
  try {
    Model model = importer::importModel(path, options, location);
    if (failed(mlir::verify(*model.module)))
      return failure();
    return model;
  } catch (const importer::Refusal &refusal) {
    // A file that cannot be opened is named by its cause already.
    StringRef cause = refusal.what();
    return mlir::emitError(location) << (cause.contains(path) ? "" : printable(path) + ": ") << cause;
  }
}

} // namespace hlx
