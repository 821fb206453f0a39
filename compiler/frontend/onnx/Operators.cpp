#include "compiler/frontend/onnx/Operators.h"

#include "llvm/ADT/StringExtras.h"

namespace hlx::importer {

const std::map<StringRef, const Operator *> &allOperators() {
  static const auto table = [] {
    std::map<StringRef, const Operator *> operators;
    for (ArrayRef<Operator> family :
         {elementwiseOperators(), shapeOperators(), indexOperators(), reduceOperators(), productOperators(),
          windowOperators(), resizeOperators(), layerOperators(), attentionOperators(), controlOperators()})
      for (const Operator &known : family)
        operators[known.name] = &known;
    return operators;
  }();
  return table;
}

const Operator *findOperator(StringRef name) {
  auto found = allOperators().find(name);
  return found == allOperators().end() ? nullptr : found->second;
}

std::string describe(Value value) {
  return (isFloat(value) ? "float" : isInt(value) ? "integer" : "bool") + describeShape(shapeOf(value));
}

Dims axisRange(int64_t first, int64_t end) { return llvm::to_vector<6>(llvm::seq(first, end)); }

Dims withSize(ArrayRef<int64_t> shape, int64_t axis, int64_t size) {
  Dims result(shape);
  result[axis] = size;
  return result;
}

Call::Call(GraphImporter &importer, const Node &node, std::vector<Operand> operands)
    : Builder(importer.entry), importer(importer), node(node), operands(std::move(operands)) {
  location = mlir::NameLoc::get(getStringAttr(node.name.empty() ? node.op : node.name));
}

std::vector<Operand> Call::run(const Operator &handler) {
  for (const auto &[name, value] : node.attributes)
    if (!llvm::is_contained(llvm::split(handler.attributes, ' '), name))
      refuse("the attribute ", inQuotes(name), " is not supported");
  if (Value first = handler.import(*this))
    setOutput(0, first);
  return std::move(outputs);
}

const Operand &Call::operand(size_t index) const {
  require(has(index), "input ", index, " is missing");
  return operands[index];
}

Value Call::input(size_t index) const {
  require(!operand(index).sequence, "input ", index, " must be a tensor, but is a sequence");
  return operands[index].value;
}

static Value expect(Value value, size_t index, bool holds, const char *expectation) {
  if (!holds)
    refuse("input ", index, " must hold ", expectation, ", but is ", describe(value));
  return value;
}

Value Call::floats(size_t index) const { return expect(input(index), index, isFloat(input(index)), "floats"); }
Value Call::ints(size_t index) const { return expect(input(index), index, isInt(input(index)), "integers"); }
Value Call::bools(size_t index) const { return expect(input(index), index, isBool(input(index)), "booleans"); }
Value Call::numbers(size_t index) const { return expect(input(index), index, !isBool(input(index)), "numbers"); }

Value Call::inputLike(size_t index, Value like) const {
  return isFloat(like) ? floats(index) : isInt(like) ? ints(index) : bools(index);
}

Value Call::floatsOfRank(size_t index, int64_t minRank) const {
  Value value = floats(index);
  if (rankOf(value) < minRank || sizeOf(value) == 0)
    refuse("input ", index, " must have rank ", minRank, " or more and must not be empty, but is ", describe(value));
  return value;
}

const Elements &Call::known(size_t index) {
  if (const Elements *elements = importer.constants.evaluate(input(index)))
    return *elements;
  std::string name = inQuotes(node.inputs[index]);
  require(importer.constants.isConstant(input(index)), "input ", name,
          " depends on the data or on a weight, but shapes are static, so it must be known at compile time");
  refuse("input ", name, " needs too large a tensor to be computed at compile time");
}

double Call::knownScalar(size_t index) {
  expect(input(index), index, sizeOf(input(index)) == 1, "one element");
  return known(index)[0];
}

Dims Call::knownInts(size_t index) {
  ints(index);
  return Dims(llvm::map_range(known(index), [](double value) { return int64_t(value); }));
}

/// Sizes and axes beyond 32 bits mean no more than the largest that fits, and arithmetic on those cannot overflow.
static int64_t saturated(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }

int64_t Call::integer(const char *name, int64_t otherwise) const {
  const auto *value = attribute<int64_t>(name);
  return value ? saturated(*value) : otherwise;
}

double Call::real(const char *name, double otherwise) const {
  const auto *value = attribute<double>(name);
  return value ? *value : otherwise;
}

StringRef Call::choice(const char *name, ArrayRef<StringRef> choices) const {
  const auto *value = attribute<std::string>(name);
  if (value && !llvm::is_contained(choices, *value))
    refuse("the attribute '", name, "' is ", inQuotes(*value), ", but must be one of ", llvm::join(choices, ", "));
  return value ? *value : choices.front();
}

std::optional<Dims> Call::integers(const char *name, size_t index) {
  if (const auto *values = attribute<std::vector<int64_t>>(name))
    return Dims(llvm::map_range(*values, saturated));
  return has(index) ? std::optional(knownInts(index)) : std::nullopt;
}

int64_t Call::checkedAxis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Dims Call::checkedAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Dims result;
  for (int64_t axis : axes) {
    require(!llvm::is_contained(result, checkedAxis(axis, rank)), "axis ", axis, " is given twice");
    result.push_back(checkedAxis(axis, rank));
  }
  return result;
}

Dims Call::commonShape(ArrayRef<Value> values) {
  Dims shape;
  for (Value value : values) {
    std::optional<Dims> common = broadcastShapes(shape, shapeOf(value));
    if (!common)
      refuse("the shapes ", describeShape(shape), " and ", describeShape(shapeOf(value)), " do not broadcast");
    shape = *common;
  }
  checkShape(shape, "the result");
  return shape;
}

void Call::requireBroadcastsTo(Value value, ArrayRef<int64_t> shape, const char *what) {
  if (broadcastShapes(shapeOf(value), shape) != Dims(shape))
    refuse(what, " is ", describe(value), ", which does not broadcast to ", describeShape(shape));
}

void Call::requireShape(Value value, ArrayRef<int64_t> shape, const char *what) {
  if (shapeOf(value) != shape)
    refuse(what, " must have the shape ", describeShape(shape), ", but is ", describe(value));
}

void Call::setOutput(size_t index, Value value, std::optional<ElementType> type) {
  for (const Operand &operand : operands)
    if (!type && operand && computeType(operand.type, getContext()) == elementOf(value))
      type = operand.type;
  ElementType usual = isFloat(value) ? ElementType::F32 : isInt(value) ? ElementType::I64 : ElementType::Bool;
  checkShape(shapeOf(value), "the result");
  // No later stage should meet an op on empty tensors.
  setOutput(index, {sizeOf(value) == 0 ? splatLike(value, 0) : value, type.value_or(usual)});
}

void Call::setOutput(size_t index, Operand operand) {
  outputs.resize(std::max(outputs.size(), index + 1));
  outputs[index] = std::move(operand);
}

Value Call::typed(Value value, ElementType type) {
  setOutput(0, value, type);
  return {};
}

Value Call::surround(Value data, int64_t axis, int64_t before, int64_t after, Value fill) {
  int64_t length = before + shapeOf(data)[axis] + after;
  checkShape(withSize(shapeOf(data), axis, length), "the padded input");
  if (splatValue(fill) == 0.0 && sizeOf(data) > 0)
    return pad(data, axis, before, length);
  auto filled = [&](int64_t count) { return broadcast(reshape(fill, {}), withSize(shapeOf(data), axis, count)); };
  SmallVector<Value> parts{filled(before), data, filled(after)};
  llvm::erase_if(parts, [&](Value part) { return shapeOf(part)[axis] == 0; });
  return parts.empty() ? data : concat(parts, axis);
}

} // namespace hlx::importer
