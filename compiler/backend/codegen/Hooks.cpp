#include "compiler/backend/codegen/Hooks.h"

#include "compiler/backend/target/GraphQueries.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

constexpr int64_t kLanes = Index::kLanes, kOctet = 8;

/// `if (...)` for a hook's coordinates being inside the tensor, where `lastIsInside` tests the last of them.
std::string ifInside(const HookAxes &axes, const std::string &lastIsInside) {
  SmallVector<std::string> checks;
  for (auto [axis, size] : llvm::enumerate(axes.sizes))
    if (axes.tiles.empty() || size % axes.tiles[axis] != 0)
      checks.push_back(axis + 1 == axes.sizes.size() ? lastIsInside : joined("i", axis, " < ", size, "u"));
  return joined("if (", checks.empty() ? "true" : llvm::join(checks, " && "), ")");
}

/// Prints `whole` for a quad inside the last axis, and `single` for each element, number `tail`, of one that straddles
/// its end.
void forQuad(Emitter &emitter, const HookAxes &axes, llvm::function_ref<void(const Index &)> whole,
             llvm::function_ref<void(const Index &)> single) {
  int64_t quads = axes.sizes.back() / kLanes, rest = axes.sizes.back() % kLanes;
  if (quads > 0)
    emitter.block(ifInside(axes, joined("quad < ", quads, "u")), [&] { whole(axes.flat(Index::quad("quad", quads))); });
  if (rest > 0)
    emitter.block(joined(ifInside(axes, joined("quad == ", quads, "u")), " EACH(tail, ", rest, "u)"),
                  [&] { single(axes.flat(Index::variable("tail", rest) + quads * kLanes)); });
}

std::optional<StridedTensor> ifLinear(const Memory &memory, const Index &flat) {
  Index address = memory.address(flat);
  return address.isLinear() ? std::optional(StridedTensor{memory, address}) : std::nullopt;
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

void emitQuadLoad(Emitter &emitter, StringRef name, Value value, const HookAxes &axes) {
  std::string type = Expression{"", elementOf(value), true}.type();
  emitter.line(joined(type, " loaded = ", type, "(0);"));
  forQuad(
      emitter, axes,
      [&](const Index &flat) { emitter.line("loaded = " + emitter.value(value, flat).asQuad().text + ";"); },
      [&](const Index &flat) { emitter.line("loaded[tail] = " + emitter.value(value, flat).text + ";"); });
  emitter.line("return loaded;");
  emitter.finishHook(joined(type, " ", name.str(), "(", axes.parameters("quad"), ")"));
}

void emitOctetLoads(Shader &shader, Emitter &emitter, StringRef name, Value value, const HookAxes &axes) {
  std::optional<StridedTensor> tensor = asStrided(shader, value, axes);
  bool isReady = tensor && tensor->hasAlignedRows(axes) &&
                 tensor->memory.element == operandType(shader.context.options.target, value.getContext());
  size_t last = axes.sizes.size() - 1;
  auto readyOctet = [&] {
    Index row = tensor->address - Index::variable(joined("i", last), axes.sizes.back());
    return shader.element(tensor->memory, (row / kOctet).text() + " + octet", kOctet, false);
  };
  int64_t octets = isReady ? axes.sizes.back() / kOctet : 0;
  bool needsQuads = octets * kOctet != axes.sizes.back();
  std::string exact = "load" + name.str(), clamped = "loadClamped" + name.str(), coordinates;
  for (size_t axis = 0; axis < last; ++axis)
    coordinates += joined("i", axis, ", ");
  if (needsQuads)
    emitQuadLoad(emitter, exact + "Quad", value, axes);

  if (octets > 0)
    emitter.line(joined(ifInside(axes, joined("octet < ", octets, "u")), " return ", readyOctet(), ";"));
  auto half = [&](const char *quad) { return joined("packOperands(", exact, "Quad(", coordinates, quad, "))"); };
  emitter.line(needsQuads ? joined("return uvec4(", half("2u * octet"), ", ", half("2u * octet + 1u"), ");")
                          : "return uvec4(0);");
  emitter.finishHook(joined("uvec4 ", exact, "(", axes.parameters("octet"), ")"));

  // An octet that straddles the end of a row is safe to read, since tensors take whole aligned blocks.
  for (auto [axis, size] : llvm::enumerate(axes.sizes))
    if (size % axes.tiles[axis] != 0)
      emitter.line(axis == last ? joined("octet = min(octet, ", (size - 1) / kOctet, "u);")
                                : joined("i", axis, " = min(i", axis, ", ", size - 1, "u);"));
  emitter.line("return " + (isReady ? readyOctet() : joined(exact, "(", coordinates, "octet)")) + ";");
  emitter.finishHook(joined("uvec4 ", clamped, "(", axes.parameters("octet"), ")"));
}

void emitQuadStore(Emitter &emitter, StringRef name, Value root, ArrayRef<unsigned> results, const HookAxes &axes) {
  Expression quad{"value", elementOf(root), true};
  forQuad(
      emitter, axes,
      [&](const Index &flat) {
        emitter.bind(root,
                     [&](const Index &at) { return at.hasLane() ? quad : quad.lane((at - flat.atLane(0)).offset()); });
        emitter.storeResults(results, flat);
      },
      [&](const Index &flat) {
        emitter.bind(root, Expression{"value[tail]", quad.element});
        emitter.storeResults(results, flat);
      });
  emitter.finishHook(joined("void ", name.str(), "(", axes.parameters("quad"), ", ", quad.type(), " value)"));
}

bool StridedTensor::hasAlignedRows(const HookAxes &axes) const {
  size_t last = axes.sizes.size() - 1;
  Index row = address - Index::variable(joined("i", last), axes.sizes.back());
  return stride(last) == 1 && row.isMultipleOf(16 / deviceBytes(memory.element));
}

std::optional<StridedTensor> asStrided(const Shader &shader, Value value, const HookAxes &axes) {
  Index flat = axes.flat();
  for (Operation *op = value.getDefiningOp(); op; op = value.getDefiningOp()) {
    if (!isView(op) && !isFloatCast(op))
      return std::nullopt;
    flat = isView(op) ? indexThroughView(op, flat) : flat;
    value = op->getOperand(0);
  }
  return ifLinear(shader.operand(cast<mlir::BlockArgument>(value)), flat);
}

std::optional<StridedTensor> asStrided(const Memory &memory, const HookAxes &axes) {
  return ifLinear(memory, axes.flat());
}

SmallVector<unsigned> resultsWhere(const KernelContext &context, llvm::function_ref<bool(Value)> accepts) {
  SmallVector<unsigned> positions;
  for (auto [position, result] : llvm::enumerate(context.results()))
    if (accepts(result))
      positions.push_back(position);
  return positions;
}

SmallVector<unsigned> allResults(const KernelContext &context) {
  return llvm::to_vector(llvm::seq<unsigned>(context.results().size()));
}

} // namespace hlx
