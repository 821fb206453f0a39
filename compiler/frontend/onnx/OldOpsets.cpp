#include "compiler/frontend/onnx/OldOpsets.h"

#include "compiler/frontend/onnx/Operators.h"

#include <cfloat>

namespace hlx::importer {
namespace {

/// An attribute that became an input in some opset.
struct MovedAttribute {
  const char *op, *name;
  size_t input;
  int64_t opset;
};

constexpr MovedAttribute kMovedAttributes[] = {
    {"Reshape", "shape", 1, 5}, {"Upsample", "scales", 1, 9}, {"Slice", "starts", 1, 10},  {"Slice", "ends", 2, 10},
    {"Slice", "axes", 3, 10},   {"TopK", "k", 1, 10},         {"Clip", "min", 1, 11},      {"Clip", "max", 2, 11},
    {"Pad", "pads", 1, 11},     {"Pad", "value", 2, 11},      {"Dropout", "ratio", 1, 12}, {"Split", "split", 1, 13},
    {"Squeeze", "axes", 1, 13}, {"Unsqueeze", "axes", 1, 13}};

/// An attribute whose default has changed or gone in some opset.
struct OldDefault {
  const char *op, *name;
  Attribute value;
  int64_t opset;
};

const OldDefault kOldDefaults[] = {{"Concat", "axis", int64_t(1), 4},
                                   {"Selu", "alpha", 1.6732, 6},
                                   {"Selu", "gamma", 1.0507, 6},
                                   {"Clip", "min", double(-FLT_MAX), 11},
                                   {"Clip", "max", double(FLT_MAX), 11}};

class Upgrader {
public:
  Upgrader(GraphImporter &importer, Node node, std::vector<Operand> operands)
      : node(std::move(node)), operands(operands), old(importer, this->node, std::move(operands)) {}

  std::vector<Operand> run(const Operator &handler) {
    require(!is("Tile", 6) && !is("Scan", 9), "its form in opset ", node.opset, " is not supported");
    upgradeAttributes();
    upgradeOperands();
    std::vector<Operand> outputs = Call(old.importer, node, operands).run(handler);
    if (isFlattened)
      outputs[0].value = old.reshape(outputs[0].value, shapeOf(old.input(0)));
    if (is("Dropout", 10) && outputs.size() > 1)
      outputs[1] = {old.toFloats(outputs[1].value), outputs[0].type};
    return outputs;
  }

private:
  bool is(StringRef op, int64_t beforeOpset) const { return node.op == op && node.opset < beforeOpset; }

  /// Removes an attribute, and gives its value.
  int64_t take(const char *name, int64_t otherwise) {
    int64_t value = old.integer(name, otherwise);
    node.attributes.erase(name);
    return value;
  }

  void setInput(size_t index, Value value, ElementType type) {
    operands.resize(std::max(operands.size(), index + 1));
    node.inputs.resize(operands.size());
    operands[index] = {value, type};
  }

  void moveToInput(const char *name, size_t index) {
    auto moved = node.attributes.extract(name);
    if (!moved)
      return;
    std::visit(
        [&]<typename T>(const T &value) {
          if constexpr (std::is_same_v<T, int64_t>)
            setInput(index, old.splat(old.getI32Type(), {}, double(value)), ElementType::I64);
          else if constexpr (std::is_same_v<T, double>)
            setInput(index, old.scalar(value), ElementType::F32);
          else if constexpr (std::is_same_v<T, std::vector<int64_t>>)
            setInput(index, old.constant(old.getI32Type(), {std::ssize(value)}, Elements(value.begin(), value.end())),
                     ElementType::I64);
          else if constexpr (std::is_same_v<T, std::vector<double>>)
            setInput(index, old.constant(old.getF32Type(), {std::ssize(value)}, value), ElementType::F32);
          else
            refuse("the attribute '", name, "' has the wrong type");
        },
        moved.mapped());
  }

  void upgradeAttributes() {
    node.attributes.erase("consumed_inputs");
    if (is("Upsample", 7)) {
      node.attributes["scales"] =
          Elements{1, 1, old.required<double>("height_scale"), old.required<double>("width_scale")};
      node.attributes.erase("height_scale");
      node.attributes.erase("width_scale");
      if (old.choice("mode", {"nearest", "bilinear"}) == "bilinear")
        node.attributes["mode"] = std::string("linear");
    }
    if ((is("LpPool", 2) || is("GlobalLpPool", 2)) && node.attributes.contains("p")) {
      double p = old.real("p", 2);
      require(p == std::round(p) && std::abs(p) < INT32_MAX, "p must be a whole number");
      node.attributes["p"] = int64_t(p);
    }
    for (const OldDefault &known : kOldDefaults)
      if (is(known.op, known.opset))
        node.attributes.try_emplace(known.name, known.value);
    for (const MovedAttribute &moved : kMovedAttributes)
      if (is(moved.op, moved.opset))
        moveToInput(moved.name, moved.input);
  }

  void upgradeOperands() {
    if (node.opset < 7 && take("broadcast", 0) != 0 && node.attributes.contains("axis"))
      alignSecondInput(Call::checkedAxis(take("axis", 0), rankOf(old.input(0))));
    // A slope belongs to a channel.
    if (is("PRelu", 7) && rankOf(old.input(0)) > 2 && rankOf(old.input(1)) == 1)
      alignSecondInput(1);
    if (is("Dropout", 7))
      setInput(2, old.splat(old.getI1Type(), {}, take("is_test", 0) == 0), ElementType::Bool);
    if (is("Softmax", 13) || is("LogSoftmax", 13) || is("Hardmax", 13))
      flattenRows();
    if (is("BatchNormalization", 14))
      upgradeBatchNormalization();
    if (node.op == "Upsample" || is("Resize", 11)) {
      node.attributes["coordinate_transformation_mode"] = std::string("asymmetric");
      node.attributes["nearest_mode"] = std::string("floor");
      require(operands.size() == 2 && operands[1].value, "it needs an input and scales");
      setInput(2, operands[1].value, ElementType::F32);
      node.inputs[2] = node.inputs[1];
    }
    // Negative indices did not count from the end yet.
    if (is("OneHot", 11)) {
      Value indices = old.toInts(old.numbers(0));
      setInput(0, old.select(old.compare(Predicate::Lt, indices, 0.0), double(INT32_MAX), indices), ElementType::I64);
    }
  }

  /// Before NumPy's rules, the second input's axes began at an axis of the first.
  void alignSecondInput(int64_t axis) {
    Value second = old.input(1);
    int64_t trailing = std::max<int64_t>(rankOf(old.input(0)) - axis - rankOf(second), 0);
    operands[1].value = old.reshape(second, joinDims({shapeOf(second), Dims(trailing, 1)}));
  }

  /// Keeps the axes before `axis`, and makes one of the others.
  void flattenFrom(int64_t axis) {
    ArrayRef<int64_t> shape = shapeOf(old.input(0));
    operands[0].value = old.reshape(old.input(0), joinDims({shape.take_front(axis), product(shape.drop_front(axis))}));
    isFlattened = true;
  }

  void flattenRows() {
    int64_t rank = rankOf(old.input(0)), axis = take("axis", 1);
    flattenFrom(axis == rank ? rank : Call::checkedAxis(axis, rank));
  }

  /// The node trained if it had more outputs than one. Without `spatial`, every element of an example was a channel.
  void upgradeBatchNormalization() {
    take("is_test", 0);
    if (old.wants(1))
      node.attributes["training_mode"] = int64_t(1);
    if (take("spatial", 1) != 0 || rankOf(old.floatsOfRank(0, 1)) <= 2 || rankOf(old.input(1)) == 1)
      return;
    flattenFrom(1);
    for (size_t index = 1; index < operands.size(); ++index)
      operands[index].value = old.reshape(old.input(index), {sizeOf(old.input(index))});
  }

  Node node;
  std::vector<Operand> operands;
  /// Has the operands as they came.
  Call old;
  bool isFlattened = false;
};

} // namespace

StringRef currentOperatorName(const Node &node) {
  if (node.opset >= kFirstCurrentOpset)
    return node.op;
  return node.op == "Upsample"  ? StringRef("Resize")
         : node.op == "Scatter" ? StringRef("ScatterElements")
                                : StringRef(node.op);
}

std::vector<Operand> importOldNode(GraphImporter &importer, const Operator &handler, Node node,
                                   std::vector<Operand> operands) {
  return Upgrader(importer, std::move(node), std::move(operands)).run(handler);
}

} // namespace hlx::importer
