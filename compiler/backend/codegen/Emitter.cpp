#include "compiler/backend/codegen/Emitter.h"

#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/ir/Builder.h"

#include <set>

namespace hlx {
namespace {

/// A flat index cut at one axis.
struct AxisIndex {
  Index outer, coordinate, inner;
  int64_t innerSize;

  AxisIndex(const Index &flat, ArrayRef<int64_t> shape, int64_t axis) : innerSize(product(shape.drop_front(axis + 1))) {
    outer = flat / (innerSize * shape[axis]);
    coordinate = flat / innerSize % shape[axis];
    inner = flat % innerSize;
  }

  /// The same place in a tensor whose axis has `length`, at another coordinate.
  Index at(const Index &other, int64_t length) const { return (outer * length + other) * innerSize + inner; }
};

/// The dot product of an index's coordinates with `strides`. Axes that stay neighbours are taken together.
Index restride(const Index &flat, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  Index result;
  int64_t below = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0;) {
    int64_t size = shape[axis], stride = strides[axis];
    for (--axis; axis >= 0 && (size == 1 || shape[axis] == 1 || strides[axis] == stride * size); --axis) {
      stride = size == 1 ? strides[axis] : stride;
      size *= shape[axis];
    }
    result = result + flat / below % size * stride;
    below *= size;
  }
  return result;
}

/// Whether all lanes of a coordinate fall on the same side of each bound.
bool lanesStayTogether(const Index &coordinate, ArrayRef<int64_t> bounds) {
  return !coordinate.hasLane() ||
         (isAlignedVector(coordinate) && llvm::all_of(bounds, [](int64_t bound) { return bound % kLanes == 0; }));
}

/// The part of a concatenation and the index in it, if `flat` cannot be in any other.
std::optional<std::pair<Value, Index>> certainPart(ConcatOp op, const Index &flat) {
  AxisIndex index(flat, shapeOf(op), op.getAxis());
  Index coordinate = index.coordinate;
  for (Value part : op.getInputs()) {
    int64_t count = shapeOf(part)[op.getAxis()];
    if (coordinate.min() >= 0 && coordinate.max() < count)
      return std::pair(part, index.at(coordinate, count));
    coordinate = coordinate - count;
  }
  return std::nullopt;
}

std::string literal(double value, Type element) {
  if (element.isInteger(1))
    return value != 0 ? "true" : "false";
  return element.isInteger(32) ? joined("int(", uint32_t(int32_t(value)), "u)") : floatLiteral(value);
}

} // namespace

bool isAlignedVector(const Index &index) { return index.isContiguous() && index.atLane(0).isMultipleOf(kLanes); }

Index indexThroughView(ViewOpInterface view, const Index &flat) {
  if (view.keepsOrder())
    return flat;
  ArrayRef<int64_t> from = shapeOf(view.getInput()), to = shapeOf(view->getResult(0));
  if (auto slice = dyn_cast<SliceOp>(view.getOperation())) {
    AxisIndex index(flat, to, slice.getAxis());
    return index.at(index.coordinate * slice.getStride() + slice.getStart(), from[slice.getAxis()]);
  }
  // A transpose or a broadcast. Neither steps along an axis of size one.
  auto transpose = dyn_cast<TransposeOp>(view.getOperation());
  Dims strides;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    size_t source = transpose ? transpose.getPermutation()[axis] : axis;
    strides.push_back(from[source] == 1 ? 0 : product(from.drop_front(source + 1)));
  }
  return restride(flat, to, strides);
}

std::string Expression::type() const {
  if (element.isInteger(1))
    return isVector ? "bvec4" : "bool";
  if (element.isInteger(32))
    return isVector ? "ivec4" : "int";
  return isVector ? "vec4" : "float";
}

Expression Expression::asVector() const {
  Expression vector{text, element, true};
  if (!isVector)
    vector.text = vector.type() + "(" + text + ")";
  return vector;
}

Expression Expression::lane(int64_t lane) const { return {isVector ? text + "." + "xyzw"[lane] : text, element}; }

void Emitter::line(const std::string &statement) { text += std::string(2 * depth, ' ') + statement + "\n"; }

void Emitter::block(const std::string &header, llvm::function_ref<void()> body) {
  line(header.empty() ? "{" : header + " {");
  ++depth;
  known.emplace_back();
  body();
  known.pop_back();
  --depth;
  line("}");
}

void Emitter::finishHook(const std::string &signature) {
  shader.addHook(signature + " {\n" + text + "}\n");
  text.clear();
  known.back().clear();
  names = 0;
}

Expression Emitter::temporary(const std::string &initializer, Type element, bool isVector) {
  Expression result{newName(), element, isVector};
  line(result.type() + " " + result.text + " = " + initializer + ";");
  return result;
}

Index Emitter::variable(const std::string &initializer, int64_t count) {
  if (count == 1)
    return 0;
  std::string name = newName();
  line("uint " + name + " = " + initializer + ";");
  return Index::variable(name, count);
}

Expression Emitter::load(const Memory &memory, const Index &flat) {
  Index address = memory.address(flat);
  bool isPacked = isByte(memory.element);
  Expression result{"", memory.element, address.hasLane()};
  auto loadOne = [&](const Index &at) {
    if (isPacked)
      return joined("unpackF8(", shader.element(memory, (at / 4).text(), 1, false), ")[", (at % 4).text(), "]");
    return joined(result.lane(0).type(), "(", shader.element(memory, at.text(), 1, false), ")");
  };
  if (!result.isVector) {
    result.text = loadOne(address);
  } else if (isAlignedVector(address) && memory.element.isBF16()) {
    result.text = joined("unpackBF16(", shader.element(memory, (address / kLanes).text(), kLanes, false), ")");
  } else if (isAlignedVector(address)) {
    result.text = joined(isPacked ? "unpackF8" : result.type(), "(",
                         shader.element(memory, (address / kLanes).text(), kLanes, false), ")");
  } else {
    scatteredLoads += address.isContiguous() ? 0 : 1;
    for (int64_t lane = 0; lane < kLanes; ++lane)
      result.text += (lane == 0 ? result.type() + "(" : ", ") + loadOne(address.atLane(lane));
    result.text += ")";
  }
  return temporary(result.text, memory.element, result.isVector);
}

void Emitter::store(const Memory &memory, const Index &flat, const Expression &value) {
  Index address = memory.address(flat);
  Type element = memory.element;
  bool isVector = address.hasLane(), isPacked = isByte(element);
  if (isVector && !isAlignedVector(address)) {
    for (int64_t lane = 0; lane < kLanes; ++lane)
      store(memory, flat.atLane(lane), value.lane(lane));
    return;
  }
  if (isPacked && !isVector) {
    // Neighbouring threads own the other bytes of the word.
    std::string word = shader.element(memory, (address / 4).text(), 1, true);
    std::string shift = ((address % 4) * 8).text();
    line(joined("atomicAnd(", word, ", ~(255u << (", shift, ")));"));
    line(joined("atomicOr(", word, ", packF8(", value.text, ") << (", shift, "));"));
    return;
  }
  std::string conversion = element.isInteger(8)   ? "packI8"
                           : isPacked             ? "packF8"
                           : element.isF16()      ? (isVector ? "f16vec4" : "float16_t")
                           : element.isBF16()     ? "toBF16"
                           : element.isInteger(1) ? (isVector ? "uvec4" : "uint")
                                                  : "";
  std::string stored = isVector ? value.asVector().text : value.text;
  int64_t width = isVector ? kLanes : 1;
  line(joined(shader.element(memory, (address / width).text(), width, true), " = ",
              conversion.empty() ? stored : conversion + "(" + stored + ")", ";"));
}

void Emitter::storeResults(ArrayRef<unsigned> results, const Index &flat, const std::string &condition) {
  for (unsigned result : results)
    loadAhead(shader.context.results()[result], flat);
  auto values =
      llvm::map_to_vector(results, [&](unsigned result) { return value(shader.context.results()[result], flat); });
  auto storeAll = [&] {
    for (auto [result, computed] : llvm::zip(results, values))
      store(shader.context.result(result), flat, computed);
  };
  if (condition.empty())
    storeAll();
  else if (!results.empty())
    block("if (" + condition + ")", storeAll);
}

void Emitter::storePacks(ArrayRef<unsigned> results, const Index &flat) {
  const Index halves[] = {flat, flat + kLanes};
  for (unsigned result : results)
    for (const Index &half : halves)
      loadAhead(shader.context.results()[result], half);
  SmallVector<std::string> packs;
  for (unsigned result : results) {
    Value stored = shader.context.results()[result];
    auto packed = [&](const Index &half) {
      return joined(elementOf(stored).isBF16() ? "packBF16(" : "packF16(", value(stored, half).asVector().text, ")");
    };
    std::string first = packed(halves[0]);
    packs.push_back(joined("uvec4(", first, ", ", packed(halves[1]), ")"));
  }
  for (auto [result, pack] : llvm::zip(results, packs))
    line(joined(shader.element(shader.context.result(result), (flat / (2 * kLanes)).text(), 2 * kLanes, true), " = ",
                pack, ";"));
}

Expression Emitter::value(Value wanted, const Index &flat) {
  std::pair key(wanted.getAsOpaquePointer(), flat.text());
  for (const auto &scope : known)
    if (auto found = scope.find(key); found != scope.end())
      return found->second;
  Expression result = compute(wanted, flat);
  known.back().emplace(std::move(key), result);
  return result;
}

bool Emitter::knows(Value wanted, const Index &flat) const {
  std::pair key(wanted.getAsOpaquePointer(), flat.text());
  return llvm::any_of(known, [&](const auto &scope) { return scope.contains(key); });
}

void Emitter::loadAhead(Value wanted, const Index &flat) {
  for (const auto &[loaded, at] : certainLoads(wanted, flat))
    value(loaded, at);
}

SmallVector<std::pair<Value, Index>> Emitter::certainLoads(Value wanted, const Index &flat) {
  SmallVector<std::pair<Value, Index>> loads, pending{{wanted, flat}};
  std::set<std::pair<void *, std::string>> seen;
  while (!pending.empty()) {
    auto [next, at] = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (at.isLong() || !seen.emplace(next.getAsOpaquePointer(), at.text()).second)
      continue;
    if (!op || isa<DequantizeOp, AttentionOpInterface>(op))
      loads.emplace_back(next, at);
    else if (auto view = dyn_cast<ViewOpInterface>(op))
      pending.emplace_back(view.getInput(), indexThroughView(view, at));
    else if (auto part = isa<ConcatOp>(op) ? certainPart(cast<ConcatOp>(op), at) : std::nullopt)
      pending.push_back(*part);
    else if (isSwitch(op))
      pending.emplace_back(cast<SelectOp>(op).getCondition(), at);
    else if (isElementwise(op))
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, at);
  }
  return loads;
}

Expression Emitter::compute(Value wanted, const Index &flat) {
  if (auto found = bound.find(wanted); found != bound.end())
    return found->second(flat);
  if (flat.isLong())
    return flat.hasLane() ? byLanes(wanted, flat) : value(wanted, variable(flat.text(), sizeOf(wanted)));
  if (auto argument = dyn_cast<mlir::BlockArgument>(wanted))
    return load(shader.context.operand(argument), flat);
  Operation *op = wanted.getDefiningOp();
  if (auto view = dyn_cast<ViewOpInterface>(op))
    return value(view.getInput(), indexThroughView(view, flat));
  if (isFloatCast(op))
    return value(cast<CastOp>(op).getInput(), flat);
  if (isa<ConstantOp>(op))
    return {literal(*splatValue(wanted), elementOf(wanted)), elementOf(wanted)};
  if (auto iota = dyn_cast<IotaOp>(op)) {
    Index coordinate = AxisIndex(flat, shapeOf(iota), iota.getAxis()).coordinate;
    if (coordinate.isContiguous())
      return temporary("int(" + coordinate.atLane(0).text() + ") + ivec4(0, 1, 2, 3)", elementOf(iota), true);
    return coordinate.hasLane() ? byLanes(wanted, flat)
                                : temporary("int(" + coordinate.text() + ")", elementOf(iota), false);
  }
  if (isSwitch(op))
    return uniformSelect(cast<SelectOp>(op), flat);
  if (isElementwise(op))
    return elementwise(op, flat);
  if (auto dequantizeOp = dyn_cast<DequantizeOp>(op))
    return dequantize(dequantizeOp, flat);
  if (auto randomOp = dyn_cast<RandomOp>(op))
    return random(randomOp, flat);
  if (auto concatOp = dyn_cast<ConcatOp>(op))
    return concat(concatOp, flat);
  if (auto padOp = dyn_cast<PadOp>(op))
    return pad(padOp, flat);
  return gather(cast<GatherOp>(op), flat);
}

Expression Emitter::byLanes(Value wanted, const Index &flat) {
  std::string lanes;
  for (int64_t lane = 0; lane < kLanes; ++lane)
    lanes += (lane == 0 ? "" : ", ") + value(wanted, flat.atLane(lane)).text;
  return temporary(Expression{"", elementOf(wanted), true}.type() + "(" + lanes + ")", elementOf(wanted), true);
}

Expression Emitter::elementwise(Operation *op, const Index &flat) {
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return value(operand, flat); });
  bool isVector = llvm::any_of(operands, [](const Expression &operand) { return operand.isVector; });
  for (Expression &operand : operands)
    operand = isVector ? operand.asVector() : operand;
  return temporary(printElementwise(op, operands), elementOf(op->getResult(0)), isVector);
}

Expression Emitter::dequantize(DequantizeOp op, const Index &flat) {
  if (flat.hasLane() && !isAlignedVector(flat)) {
    scatteredLoads += flat.isContiguous() ? 0 : 1;
    return byLanes(op, flat);
  }
  Memory stored = shader.context.operand(cast<mlir::BlockArgument>(op.getStored()));
  std::string vector = shader.decode(op.getEncoding(), stored, flat / kDecodedRun, flat % kDecodedRun / kLanes);
  return temporary(flat.hasLane() ? vector : joined(vector, "[", (flat % kLanes).text(), "]"), elementOf(op),
                   flat.hasLane());
}

Expression Emitter::mutableZero(Value wanted, const Index &flat) {
  Expression zero{literal(0, elementOf(wanted)), elementOf(wanted)};
  return temporary((flat.hasLane() ? zero.asVector() : zero).text, zero.element, flat.hasLane());
}

void Emitter::assign(const Expression &target, const Expression &source) {
  line(target.text + " = " + (target.isVector ? source.asVector() : source).text + ";");
}

Expression Emitter::uniformSelect(SelectOp op, const Index &flat) {
  Expression condition = value(op.getCondition(), flat), result = mutableZero(op, flat);
  block("if (" + condition.text + ")", [&] { assign(result, value(op.getOnTrue(), flat)); });
  block("else", [&] { assign(result, value(op.getOnFalse(), flat)); });
  return result;
}

std::string Emitter::randomKey(Value key, int64_t stream, const Index &example) {
  Memory number{Slot::Number, stream, elementOf(key), 1};
  bool hasOwnKeys = rankOf(key) > 1;
  std::string parts;
  for (int64_t slot = 0; slot < 3; ++slot)
    parts += value(key, hasOwnKeys ? example * 4 + slot : Index(slot)).text + ", ";
  return joined("exampleKey(", parts, load(number, 0).text, ", ", hasOwnKeys ? "0u" : example.text(), ")");
}

Expression Emitter::random(RandomOp op, const Index &flat) {
  AxisIndex index(flat, shapeOf(op), 0);
  if (index.coordinate.hasLane() || (flat.hasLane() && !index.inner.isContiguous()))
    return byLanes(op, flat);
  std::string position = index.inner.atLane(0).text() + (flat.hasLane() ? " + uvec4(0, 1, 2, 3)" : "");
  return temporary(joined("uniformAt(", randomKey(op.getKey(), op.getStream(), index.coordinate), ", ", position, ")"),
                   elementOf(op), flat.hasLane());
}

Index Emitter::offsetWithin(const Index &coordinate, int64_t start, int64_t count) {
  Index shifted = coordinate - start;
  if (shifted.min() >= 0 && shifted.max() < count)
    return shifted;
  if (!coordinate.hasLane())
    return variable(shifted.text(), count);
  return variable((coordinate / kLanes - start / kLanes).text(), count / kLanes) * kLanes + Index::lane();
}

Expression Emitter::concat(ConcatOp op, const Index &flat) {
  if (auto part = certainPart(op, flat))
    return value(part->first, part->second);
  AxisIndex index(flat, shapeOf(op), op.getAxis());
  Dims bounds{0};
  for (Value part : op.getInputs())
    bounds.push_back(bounds.back() + shapeOf(part)[op.getAxis()]);
  if (!lanesStayTogether(index.coordinate, bounds))
    return byLanes(op, flat);

  Expression result = mutableZero(op, flat);
  const char *keyword = "if (";
  for (size_t part = 0; part < op.getInputs().size(); ++part) {
    int64_t start = bounds[part], count = bounds[part + 1] - start;
    if (index.coordinate.max() < start || index.coordinate.min() >= start + count)
      continue;
    block(joined(keyword, index.coordinate.atLane(0).text(), " < ", start + count, "u)"), [&] {
      assign(result, value(op.getInputs()[part], index.at(offsetWithin(index.coordinate, start, count), count)));
    });
    keyword = "else if (";
  }
  return result;
}

Expression Emitter::pad(PadOp op, const Index &flat) {
  AxisIndex index(flat, shapeOf(op), op.getAxis());
  int64_t start = op.getStart(), stride = op.getStride(), count = shapeOf(op.getInput())[op.getAxis()];
  if (!lanesStayTogether(index.coordinate, {start, count}) || (stride != 1 && index.coordinate.hasLane()))
    return byLanes(op, flat);

  Expression result = mutableZero(op, flat);
  // Before the start, the distance wraps around to a large number.
  std::string distance = ((index.coordinate.atLane(0) - start) * (stride > 0 ? 1 : -1)).text();
  int64_t step = std::abs(stride);
  std::string onGrid = step == 1 ? "" : joined(" && (", distance, ") % ", step, "u == 0u");
  block(joined("if (", distance, " <= ", (count - 1) * step, "u", onGrid, ")"), [&] {
    Index source = stride == 1 ? offsetWithin(index.coordinate, start, count)
                               : variable(joined("(", distance, ") / ", step, "u"), count);
    assign(result, value(op.getInput(), index.at(source, count)));
  });
  return result;
}

Expression Emitter::gather(GatherOp op, const Index &flat) {
  AxisIndex index(flat, shapeOf(op), 1);
  Index which = flat / index.innerSize;
  if (which.hasLane())
    return byLanes(op, flat);
  int64_t rows = shapeOf(op.getTable())[1];
  std::string row = "uint(" + value(op.getIndices(), which).text + ")";
  Expression result = mutableZero(op, flat);
  block(joined("if (", row, " < ", rows, "u)"),
        [&] { assign(result, value(op.getTable(), index.at(variable(row, rows), rows))); });
  return result;
}

} // namespace hlx
