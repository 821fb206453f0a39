#include "test/support/Graph.h"

#include "compiler/ir/IndexLimits.h"
#include "runtime/plan/StepProtocol.h"

#include <cmath>

namespace hlx::testing {

bool Example::trains() const {
  return llvm::any_of(model.module.get().getOps<BufferOp>(),
                      [](BufferOp buffer) { return buffer.getRole() == Role::Parameter; });
}

Example Graph::build(MLIRContext &context, llvm::function_ref<void(Graph &)> body) {
  context.loadDialect<HlxDialect>();
  Example example;
  example.model.module = ModuleOp::create(mlir::UnknownLoc::get(&context));
  ModuleEditor editor(*example.model.module);
  Graph graph(example, editor, editor.addEntry(step::kForwardEntry));
  Value zero = graph.objective = graph.splat(graph.getF32Type(), {}, 0);
  graph.write(editor.addBuffer(Role::Output, "zero", typeOf(zero)), zero);
  body(graph);
  graph.write(editor.addBuffer(Role::Penalty, "objective", typeOf(zero)), graph.objective);
  return example;
}

/// The standard fixes the engine's bits, but not what its distributions make of them.
Elements Graph::draw(ArrayRef<int64_t> shape, double low, double high) {
  Elements values(product(shape));
  for (double &value : values)
    value = low + (high - low) * std::ldexp(double(engine() >> 11), -53);
  return values;
}

BufferOp Graph::addBuffer(Role role, Type element, ArrayRef<int64_t> shape, ArrayRef<double> values) {
  std::string name = joined(stringifyRole(role).str(), buffers++);
  Elements &stored = example.contents[name] = values.vec();
  bool holdsFloats = isa<mlir::FloatType>(element);
  for (double &value : stored)
    value = holdsFloats ? float(value) : std::floor(value);
  if (role == Role::Parameter || role == Role::Frozen)
    example.model.weights[name] = HostTensor::fromFloats(shape.vec(), std::vector<float>(stored.begin(), stored.end()));
  return editor.addBuffer(role, name, RankedTensorType::get(shape, element));
}

Value Graph::weight(ArrayRef<int64_t> shape, double low, double high) {
  return weightOf(shape, draw(shape, low, high));
}

Value Graph::weightOf(ArrayRef<int64_t> shape, ArrayRef<double> values) {
  return read(addBuffer(Role::Parameter, getF32Type(), shape, values));
}

Value Graph::frozen(ArrayRef<int64_t> shape, double low, double high) {
  return read(addBuffer(Role::Frozen, getF32Type(), shape, draw(shape, low, high)));
}

Value Graph::floats(ArrayRef<int64_t> shape, double low, double high) {
  return floatsOf(shape, draw(shape, low, high));
}

Value Graph::floatsOf(ArrayRef<int64_t> shape, ArrayRef<double> values) {
  return read(addBuffer(Role::Input, getF32Type(), shape, values));
}

Value Graph::ints(ArrayRef<int64_t> shape, int64_t low, int64_t high) {
  return intsOf(shape, draw(shape, double(low), double(high + 1)));
}

/// The exclusive or hides the input from limitIndices, so that indices outside a table reach the kernel.
Value Graph::intsOf(ArrayRef<int64_t> shape, ArrayRef<double> values) {
  auto flipped = llvm::map_to_vector(values, [](double value) { return double(int32_t(std::floor(value)) ^ 1); });
  return binary(BinaryKind::Xor, read(addBuffer(Role::Input, getI32Type(), shape, flipped)), 1.0);
}

Value Graph::bools(ArrayRef<int64_t> shape) {
  return read(addBuffer(Role::Input, getI1Type(), shape, draw(shape, 0, 2)));
}

BufferOp Graph::state(ArrayRef<int64_t> shape, Type element) {
  auto eighths = llvm::map_to_vector(draw(shape, -8, 8), [](double value) { return std::round(value) / 8; });
  return addBuffer(Role::State, element, shape, eighths);
}

void Graph::output(Value value) {
  write(editor.addBuffer(Role::Output, joined("output", outputs++), typeOf(value)), value);
  if (isFloat(value))
    objective = add(objective, sumAll(mul(value, floats(shapeOf(value)))));
}

} // namespace hlx::testing
