// What an operator's handler works with, and the table of handlers.
#pragma once

#include "compiler/frontend/onnx/GraphImporter.h"

namespace hlx::importer {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Call;

struct Operator {
  const char *name;
  /// Returns the first output, or null if it has set that itself.
  Value (*import)(Call &call);
  /// The attributes that it follows or may ignore, between spaces. Any other is refused.
  const char *attributes = "";
};

ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> shapeOperators();
ArrayRef<Operator> indexOperators();
ArrayRef<Operator> reduceOperators();
ArrayRef<Operator> productOperators();
ArrayRef<Operator> windowOperators();
ArrayRef<Operator> resizeOperators();
ArrayRef<Operator> layerOperators();
ArrayRef<Operator> attentionOperators();
ArrayRef<Operator> controlOperators();

/// Sorted by name.
const std::map<StringRef, const Operator *> &allOperators();
const Operator *findOperator(StringRef name);

/// "float[2, 3]"
std::string describe(Value value);

/// One node as it is imported: a builder at its location, and checked access to its inputs and attributes.
class Call : public Builder {
public:
  Call(GraphImporter &importer, const Node &node, std::vector<Operand> operands);
  std::vector<Operand> run(const Operator &handler);

  GraphImporter &importer;
  const Node &node;

  size_t inputCount() const { return operands.size(); }
  bool has(size_t index) const { return index < operands.size() && operands[index]; }
  const Operand &operand(size_t index) const;
  Value input(size_t index) const;
  Value floats(size_t index) const;
  Value ints(size_t index) const;
  Value bools(size_t index) const;
  /// Floats or integers.
  Value numbers(size_t index) const;
  /// An input of the same element type as `like`.
  Value inputLike(size_t index, Value like) const;
  /// Floats of at least this rank, and at least one of them.
  Value floatsOfRank(size_t index, int64_t minRank) const;

  /// The elements of an input that must be known at compile time.
  const Elements &known(size_t index);
  double knownScalar(size_t index);
  Dims knownInts(size_t index);

  template <typename T>
  const T *attribute(const char *name) const {
    auto found = node.attributes.find(name);
    if (found == node.attributes.end())
      return nullptr;
    require(std::holds_alternative<T>(found->second), "the attribute '", name, "' has the wrong type");
    return &std::get<T>(found->second);
  }
  template <typename T>
  const T &required(const char *name) const {
    require(attribute<T>(name) != nullptr, "the attribute '", name, "' is missing");
    return *attribute<T>(name);
  }
  int64_t integer(const char *name, int64_t otherwise) const;
  bool flag(const char *name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  double real(const char *name, double otherwise) const;
  /// One of `choices`, of which the first is the default.
  StringRef choice(const char *name, ArrayRef<StringRef> choices) const;
  /// A list that moved from an attribute to an input in some opset.
  std::optional<Dims> integers(const char *name, size_t index);

  /// The `axis` attribute, counted from the front.
  int64_t axisOf(Value value, int64_t otherwise) const {
    return checkedAxis(integer("axis", otherwise), rankOf(value));
  }
  static int64_t checkedAxis(int64_t axis, int64_t rank);
  /// Refuses repeats too.
  static Dims checkedAxes(ArrayRef<int64_t> axes, int64_t rank);
  /// The shape that the values broadcast to.
  static Dims commonShape(ArrayRef<Value> values);
  static void requireBroadcastsTo(Value value, ArrayRef<int64_t> shape, const char *what);
  static void requireShape(Value value, ArrayRef<int64_t> shape, const char *what);

  bool wants(size_t index) const { return index < node.outputs.size() && !node.outputs[index].empty(); }
  /// Without a type, an output has that of the first input of its kind, or else f32, i64 or bool.
  void setOutput(size_t index, Value value, std::optional<ElementType> type = std::nullopt);
  void setOutput(size_t index, Operand operand);
  /// Sets the first output. Returns null, as a handler then does.
  Value typed(Value value, ElementType type);

  /// NumPy's take along an axis, for indices that may count from the end.
  Value take(Value data, int64_t axis, Value indices);
  /// Puts `before` and `after` copies of a scalar around an axis.
  Value surround(Value data, int64_t axis, int64_t before, int64_t after, Value fill);
  Value scalar(double value) { return splat(getF32Type(), {}, value); }
  Value toFloats(Value value) { return convert(value, getF32Type()); }
  Value toInts(Value value) { return convert(value, getI32Type()); }

private:
  std::vector<Operand> operands, outputs;
};

std::vector<Value> splitAlong(Call &call, Value input, int64_t axis, ArrayRef<int64_t> lengths);
/// A checked concatenation of one or more parts, some of which may be empty.
Value joinAlong(Call &call, ArrayRef<Value> parts, int64_t axis);

/// Running sums or products along the rows of a matrix.
Value scanRows(Call &call, ReduceKind kind, Value matrix, bool exclusive);

Dims axisRange(int64_t first, int64_t end);
/// `shape` with one size replaced.
Dims withSize(ArrayRef<int64_t> shape, int64_t axis, int64_t size);

} // namespace hlx::importer
