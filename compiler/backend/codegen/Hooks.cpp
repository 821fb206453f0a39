#include "compiler/backend/codegen/Hooks.h"

#include "compiler/backend/target/GraphQueries.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

/// `if (...)` for a hook's coordinates being inside the tensor, where `lastIsInside` tests the last of them.
std::string ifInside(const HookAxes &axes, const std::string &lastIsInside) {
  SmallVector<std::string> checks;
  for (auto [axis, size] : llvm::enumerate(axes.sizes))
    if (axes.tiles.empty() || size % axes.tiles[axis] != 0)
      checks.push_back(axis + 1 == axes.sizes.size() ? lastIsInside : joined("i", axis, " < ", size, "u"));
  return joined("if (", checks.empty() ? "true" : llvm::join(checks, " && "), ")");
}

/// Prints `whole` for a vector inside the last axis, and `single` for each element, number `tail`, of one that
/// straddles its end.
void forVector(Emitter &emitter, const HookAxes &axes, llvm::function_ref<void(const Index &)> whole,
               llvm::function_ref<void(const Index &)> single) {
  int64_t vectors = axes.sizes.back() / kLanes, rest = axes.sizes.back() % kLanes;
  if (vectors > 0)
    emitter.block(ifInside(axes, joined("nthVector < ", vectors, "u")),
                  [&] { whole(axes.flat(Index::vector("nthVector", vectors))); });
  if (rest > 0)
    emitter.block(joined(ifInside(axes, joined("nthVector == ", vectors, "u")), " EACH(tail, ", rest, "u)"),
                  [&] { single(axes.flat(Index::variable("tail", rest) + vectors * kLanes)); });
}

/// The element that a flat index of a value names, if only views and float casts lie between it and a kernel's operand.
std::optional<std::pair<Memory, Index>> traceToMemory(const KernelContext &context, Value value, Index flat) {
  while (Operation *op = value.getDefiningOp()) {
    if (auto view = dyn_cast<ViewOpInterface>(op); view && !flat.isLong()) {
      flat = indexThroughView(view, flat);
      value = view.getInput();
    } else if (isFloatCast(op)) {
      value = cast<CastOp>(op).getInput();
    } else {
      return std::nullopt;
    }
  }
  return std::pair(context.operand(cast<mlir::BlockArgument>(value)), flat);
}

/// Where pack `nthPack` starts, if each is aligned and in one piece. Between packs the address may jump, as it does
/// from one row of a window to the next.
std::optional<std::pair<Memory, Index>> locatePacks(const KernelContext &context, Value value, const HookAxes &axes) {
  int64_t perPack = elementsInPack(value);
  Index first = Index::variable("nthPack", ceilDiv(axes.sizes.back(), perPack)) * perPack;
  Index within = Index::variable("within", perPack);
  auto start = traceToMemory(context, value, axes.flat(first));
  auto each = traceToMemory(context, value, axes.flat(first + within));
  if (!start || !each)
    return std::nullopt;
  const Memory &memory = start->first;
  Index address = memory.address(start->second);
  if (!address.isMultipleOf(perPack) || memory.address(each->second) != address + within)
    return std::nullopt;
  return std::pair(memory, address);
}

std::optional<StridedTensor> ifLinear(const Memory &memory, const Index &flat) {
  Index address = memory.address(flat);
  return address.isLinear() ? std::optional(StridedTensor{memory, address}) : std::nullopt;
}

/// Keeps a hook's coordinates inside the tensor without a branch. The last of them is `name`, and reaches `largest`.
void clampCoordinates(Emitter &emitter, const HookAxes &axes, StringRef name, int64_t largest) {
  for (auto [axis, size] : llvm::enumerate(axes.sizes))
    if (size % axes.tiles[axis] != 0)
      emitter.line(axis + 1 == axes.sizes.size() ? joined(name.str(), " = min(", name.str(), ", ", largest, "u);")
                                                 : joined("i", axis, " = min(i", axis, ", ", size - 1, "u);"));
}

/// A load of an epilogue that waits in registers.
struct FetchedInput {
  mlir::BlockArgument argument;
  Index at;
  /// Four 16-bit elements stay as they lie in memory.
  bool isPacked;

  Expression expression(const std::string &text) const { return {text, elementOf(argument), at.hasLane()}; }
  int64_t registers() const { return isPacked ? 2 : at.hasLane() ? kLanes : 1; }
  std::string memberType() const {
    return !isPacked ? expression("").type() : elementOf(argument).isBF16() ? "uvec2" : "f16vec4";
  }
  std::string unpacked(const std::string &member) const {
    return !isPacked ? member : joined(elementOf(argument).isBF16() ? "unpackBF16(" : "vec4(", member, ")");
  }
};

/// The largest tensors first, since the others are in the cache.
SmallVector<FetchedInput> chooseFetchedInputs(const KernelContext &context, const Stores &stores,
                                              const HookAxes &axes) {
  constexpr int64_t kMostRegisters = 8;
  if (axes.sizes.back() < kLanes)
    return {};
  Index flat = axes.flat(Index::vector("nthVector", axes.sizes.back() / kLanes));
  SmallVector<FetchedInput> inputs;
  auto computed = llvm::map_to_vector(stores.results, [&](unsigned result) { return context.results()[result]; });
  for (Value wanted : llvm::concat<const Value>(std::as_const(computed), stores.columnTerms))
    for (const auto &[value, at] : Emitter::certainLoads(wanted, flat)) {
      auto argument = dyn_cast<mlir::BlockArgument>(value);
      auto isSame = [&](const FetchedInput &other) { return other.argument == argument && other.at == at; };
      if (argument && llvm::none_of(inputs, isSame))
        inputs.push_back(
            {argument, at,
             deviceBytes(elementOf(argument)) == 2 && isAlignedVector(context.operand(argument).address(at))});
    }
  llvm::stable_sort(inputs, [](const auto &a, const auto &b) { return sizeOf(a.argument) > sizeOf(b.argument); });
  int64_t registers = 0;
  llvm::erase_if(inputs, [&](const FetchedInput &input) { return (registers += input.registers()) > kMostRegisters; });
  return inputs;
}

void emitStore(Emitter &emitter, StringRef name, ValueRange roots, const Stores &stores, const HookAxes &axes,
               ArrayRef<FetchedInput> inputs) {
  SmallVector<Expression> vectors;
  std::string parameters = axes.parameters("nthVector");
  for (Value root : roots) {
    vectors.push_back({vectors.empty() ? "value" : "secondValue", elementOf(root), true});
    parameters += joined(", ", vectors.back().type(), " ", vectors.back().text);
  }
  // The terms come first, since a result may overwrite what they are made from.
  auto store = [&](const Index &flat, const char *lane) {
    for (auto [index, terms] : llvm::enumerate(stores.columnTerms)) {
      Expression term = emitter.value(terms, flat);
      emitter.line(
          joined("columnTerms[", index, "]", lane, " = ", (flat.hasLane() ? term.asVector() : term).text, ";"));
    }
    emitter.storeResults(stores.results, flat);
  };
  forVector(
      emitter, axes,
      [&](const Index &flat) {
        for (auto [index, input] : llvm::enumerate(inputs))
          emitter.remember(input.argument, input.at,
                           emitter.temporary(input.unpacked(joined("inputs.input", index)), elementOf(input.argument),
                                             input.at.hasLane()));
        for (auto [root, vector] : llvm::zip(roots, vectors))
          emitter.bind(root, [&flat, vector](const Index &at) {
            return at.hasLane() ? vector : vector.lane((at - flat.atLane(0)).offset());
          });
        store(flat, "");
      },
      [&](const Index &flat) {
        for (auto [root, vector] : llvm::zip(roots, vectors))
          emitter.bind(root, Expression{vector.text + "[tail]", vector.element});
        store(flat, "[tail]");
      });
  emitter.finishHook(joined("void ", name.str(), "(", parameters, inputs.empty() ? ")" : ", EpilogueInputs inputs)"));
}

} // namespace

HookAxes HookAxes::rowMajor(ArrayRef<int64_t> shape) {
  HookAxes axes{Dims(shape)};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    axes.strides.push_back(product(shape.drop_front(axis + 1)));
  return axes;
}

HookAxes HookAxes::transposed() const {
  HookAxes axes = *this;
  std::swap(axes.sizes.back(), axes.sizes[sizes.size() - 2]);
  std::swap(axes.strides.back(), axes.strides[sizes.size() - 2]);
  return axes;
}

HookAxes HookAxes::inRunsOf(int64_t length) const {
  HookAxes axes{sizes, strides};
  axes.sizes.back() /= length;
  axes.sizes.push_back(length);
  axes.strides.insert(axes.strides.end() - 1, length * strides.back());
  return axes;
}

Index HookAxes::flat() const { return flat(Index::variable(joined("i", sizes.size() - 1), sizes.back())); }

Index HookAxes::flat(const Index &last) const {
  Index index = last * strides.back();
  for (size_t axis = 0; axis + 1 < sizes.size(); ++axis)
    index = index + Index::variable(joined("i", axis), sizes[axis]) * strides[axis];
  return index;
}

std::string HookAxes::parameters(StringRef last) const {
  std::string text;
  for (size_t axis = 0; axis + 1 < sizes.size(); ++axis)
    text += joined("uint i", axis, ", ");
  return text + "uint " + last.str();
}

void emitVectorLoad(Emitter &emitter, StringRef name, Value value, const HookAxes &axes) {
  std::string type = Expression{"", elementOf(value), true}.type();
  emitter.line(joined(type, " loaded = ", type, "(0);"));
  forVector(
      emitter, axes,
      [&](const Index &flat) { emitter.line("loaded = " + emitter.value(value, flat).asVector().text + ";"); },
      [&](const Index &flat) { emitter.line("loaded[tail] = " + emitter.value(value, flat).text + ";"); });
  emitter.line("return loaded;");
  emitter.finishHook(joined(type, " ", name.str(), "(", axes.parameters("nthVector"), ")"));
}

bool isScatteredView(Value matrix) {
  HookAxes byRows = HookAxes::rowMajor(shapeOf(matrix));
  auto hasNeighbours = [&](const HookAxes &axes) {
    Index flat = axes.flat(Index::vector("nthVector", axes.sizes.back() / kLanes));
    for (auto view = matrix.getDefiningOp<ViewOpInterface>(); view && !flat.isLong();
         view = view.getInput().getDefiningOp<ViewOpInterface>())
      flat = indexThroughView(view, flat);
    // A broadcast reads one element for all four.
    return flat.isContiguous() || !flat.hasLane();
  };
  return *llvm::min_element(shapeOf(matrix).take_back(2)) >= kLanes && !hasNeighbours(byRows) &&
         !hasNeighbours(byRows.transposed());
}

int64_t countScatteredLoads(const KernelContext &context, Value value, const HookAxes &axes) {
  Shader trial(context);
  Emitter emitter(trial);
  emitVectorLoad(emitter, "trial", value, axes);
  return emitter.scatteredLoads + (axes.sizes.back() < kLanes ? 1 : 0);
}

void emitPackLoads(Shader &shader, Emitter &emitter, StringRef name, Value value, const HookAxes &axes) {
  std::optional<StridedTensor> strided = asStrided(shader.context, value, axes);
  int64_t perPack = elementsInPack(value);
  size_t last = axes.sizes.size() - 1;
  // A strided row may end inside a pack, which the index of a whole pack would take for the next row.
  std::optional<std::pair<Memory, Index>> located;
  if (strided && strided->hasAlignedRows(axes))
    located = {strided->memory, strided->address - Index::variable(joined("i", last), axes.sizes.back()) +
                                    Index::variable("nthPack", ceilDiv(axes.sizes.back(), perPack)) * perPack};
  else if (axes.sizes.back() % perPack == 0)
    located = locatePacks(shader.context, value, axes);
  bool isReady = located && (located->first.element == operandType(shader.context.target(), value.getContext()) ||
                             located->first.element.isInteger(8));
  auto readyPack = [&] { return shader.element(located->first, (located->second / perPack).text(), perPack, false); };
  int64_t packs = isReady ? axes.sizes.back() / perPack : 0;
  bool needsVectors = packs * perPack != axes.sizes.back();
  std::string exact = "load" + name.str(), clamped = "loadClamped" + name.str(), coordinates;
  for (size_t axis = 0; axis < last; ++axis)
    coordinates += joined("i", axis, ", ");
  if (needsVectors)
    emitVectorLoad(emitter, exact + "Vector", value, axes);

  if (packs > 0)
    emitter.line(joined(ifInside(axes, joined("nthPack < ", packs, "u")), " return ", readyPack(), ";"));
  auto half = [&](const char *vector) { return joined("packOperands(", exact, "Vector(", coordinates, vector, "))"); };
  emitter.line(needsVectors ? joined("return uvec4(", half("2u * nthPack"), ", ", half("2u * nthPack + 1u"), ");")
                            : "return uvec4(0);");
  emitter.finishHook(joined("uvec4 ", exact, "(", axes.parameters("nthPack"), ")"));

  // A pack that straddles the end of a row is safe to read, since tensors take whole aligned blocks.
  clampCoordinates(emitter, axes, "nthPack", (axes.sizes.back() - 1) / perPack);
  emitter.line("return " + (isReady ? readyPack() : joined(exact, "(", coordinates, "nthPack)")) + ";");
  emitter.finishHook(joined("uvec4 ", clamped, "(", axes.parameters("nthPack"), ")"));
}

void emitVectorStore(Emitter &emitter, StringRef name, Value root, const Stores &stores, const HookAxes &axes) {
  emitStore(emitter, name, root, stores, axes, {});
}

void declarePartialSums(Shader &shader, int64_t count) {
  if (count == 0)
    return;
  shader.require(plan::Feature::SubgroupOperations);
  shader.constants(
      {{"PARTIAL_SUMS", count}, {"SUMMED_ROWS", ReductionSize::of(shader.context.columnSums().front()).length}});
  shader.addHook("vec4 columnTerms[PARTIAL_SUMS];");
}

void emitPartialSumStore(Shader &shader, Emitter &emitter, StringRef name, ReduceOp sum, const HookAxes &axes) {
  emitVectorStore(emitter, name, sum, {{positionOfResult(shader.context, sum)}}, axes);
}

void emitEpilogueWithFetch(Shader &shader, Emitter &emitter, ValueRange roots, const Stores &stores,
                           const HookAxes &axes) {
  SmallVector<FetchedInput> inputs = chooseFetchedInputs(shader.context, stores, axes);
  if (!inputs.empty()) {
    clampCoordinates(emitter, axes, "nthVector", axes.sizes.back() / kLanes - 1);
    std::string members;
    SmallVector<std::string> values;
    for (auto [index, input] : llvm::enumerate(inputs)) {
      Memory memory = shader.context.operand(input.argument);
      values.push_back(input.isPacked
                           ? shader.element(memory, (memory.address(input.at) / kLanes).text(), kLanes, false)
                           : emitter.value(input.argument, input.at).text);
      members += joined(input.memberType(), " input", index, "; ");
    }
    shader.defineIf("FETCHES_INPUTS", true);
    shader.addHook("struct EpilogueInputs { " + members + "};");
    emitter.returnFromHook(joined("EpilogueInputs loadEpilogueInputs(", axes.parameters("nthVector"), ")"),
                           joined("EpilogueInputs(", llvm::join(values, ", "), ")"));
  }
  emitStore(emitter, "storeResult", roots, stores, axes, inputs);
}

bool StridedTensor::hasAlignedRows(const HookAxes &axes) const {
  size_t last = axes.sizes.size() - 1;
  Index row = address - Index::variable(joined("i", last), axes.sizes.back());
  return stride(last) == 1 && row.isMultipleOf(kPackBytes / deviceBytes(memory.element));
}

std::optional<StridedTensor> asStrided(const KernelContext &context, Value value, const HookAxes &axes) {
  auto element = traceToMemory(context, value, axes.flat());
  return element ? ifLinear(element->first, element->second) : std::nullopt;
}

std::optional<StridedTensor> asStrided(const Memory &memory, const HookAxes &axes) {
  return ifLinear(memory, axes.flat());
}

unsigned positionOfResult(const KernelContext &context, Value value) {
  return llvm::find(context.results(), value) - context.results().begin();
}

SmallVector<unsigned> allResults(const KernelContext &context) {
  return llvm::to_vector(llvm::seq<unsigned>(context.results().size()));
}

} // namespace hlx
