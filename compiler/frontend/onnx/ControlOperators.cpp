// Branches, loops and sequences, all of which vanish at compile time.
#include "compiler/frontend/onnx/Operators.h"
#include "llvm/Support/SaveAndRestore.h"

namespace hlx::importer {
namespace {

std::vector<Operand> importSubgraph(Call &call, const char *name, ArrayRef<Operand> inputs = {}) {
  return call.importer.importGraph(*call.required<std::shared_ptr<const Graph>>(name), inputs);
}

Value setOutputs(Call &call, ArrayRef<Operand> results) {
  for (auto [index, result] : llvm::enumerate(results))
    call.setOutput(index, result);
  return {};
}

/// A condition that depends on the data computes both branches and selects.
Value branch(Call &call) {
  Value condition = call.bools(0);
  if (call.importer.constants.isConstant(condition) || sizeOf(condition) != 1)
    return setOutputs(call, importSubgraph(call, call.knownScalar(0) != 0 ? "then_branch" : "else_branch"));
  auto importIf = [&](Value isTaken, const char *name) {
    Value &guard = call.importer.checks.guard;
    llvm::SaveAndRestore guarded(guard, guard ? call.both(guard, isTaken) : isTaken);
    return importSubgraph(call, name);
  };
  condition = call.reshape(condition, {});
  std::vector<Operand> results = importIf(condition, "then_branch");
  std::vector<Operand> others = importIf(call.unary(UnaryKind::Not, condition), "else_branch");
  require(results.size() == others.size(), "the branches have different numbers of outputs");
  for (auto [result, other] : llvm::zip(results, others)) {
    require(result.value && other.value && result.value.getType() == other.value.getType(),
            "the condition depends on the data, and the branches give different shapes, but shapes are static");
    result.value = call.select(condition, result.value, other.value);
  }
  return setOutputs(call, results);
}

Value stack(Call &call, ArrayRef<Value> items, int64_t axis) {
  axis = Call::checkedAxis(axis, rankOf(items.front()) + 1);
  auto lift = [&](Value item) {
    Call::requireShape(item, shapeOf(items.front()), "each stacked tensor");
    return call.unsqueeze(item, axis);
  };
  return joinAlong(call, llvm::map_to_vector(items, lift), axis);
}

bool continues(Call &call, Value condition) {
  const Elements *known = condition ? call.importer.constants.evaluate(condition) : nullptr;
  require(known && known->size() == 1, "the number of iterations must be known at compile time");
  return (*known)[0] != 0;
}

/// Runs the body of a Loop or a Scan, whose first outputs are carried on and whose others are collected.
struct Unroller {
  static constexpr int64_t kMaxIterations = 10'000;

  Call &call;
  std::vector<Operand> carried, collected;
  int64_t iterations = 0;

  void iterate(ArrayRef<Operand> before, ArrayRef<Operand> after) {
    require(++iterations <= kMaxIterations, "it runs more than ", kMaxIterations, " times, which is the limit");
    std::vector<Operand> inputs = before;
    llvm::append_range(inputs, carried);
    llvm::append_range(inputs, after);
    std::vector<Operand> results = importSubgraph(call, "body", inputs);
    require(results.size() >= carried.size(), "the body has too few outputs");
    std::copy_n(results.begin(), carried.size(), carried.begin());
    collected.resize(results.size() - carried.size(), {.sequence = std::vector<Value>()});
    for (auto [list, result] : llvm::zip(collected, ArrayRef(results).drop_front(carried.size()))) {
      require(!result.sequence, "a scan output must be a tensor");
      list.sequence->push_back(result.value);
      list.type = result.type;
    }
  }
};

Value loop(Call &call) {
  double trips = call.has(0) ? call.knownScalar(0) : HUGE_VAL;
  Unroller body{call,
                {call.has(1) ? call.operand(1) : Operand{call.splat(call.getI1Type(), {}, 1), ElementType::Bool}}};
  for (size_t index = 2; index < call.inputCount(); ++index)
    body.carried.push_back(call.operand(index));
  while (double(body.iterations) < trips && (!call.has(1) || continues(call, body.carried[0].value)))
    body.iterate(Operand{call.splat(call.getI32Type(), {}, double(body.iterations)), ElementType::I64}, {});
  for (auto [index, list] : llvm::enumerate(body.collected))
    call.setOutput(body.carried.size() - 1 + index, stack(call, *list.sequence, 0), list.type);
  return setOutputs(call, ArrayRef(body.carried).drop_front());
}

Value scan(Call &call) {
  auto entry = [&](const char *list, size_t index) {
    Dims values = call.integers(list, SIZE_MAX).value_or(Dims());
    return index < values.size() ? values[index] : 0;
  };
  int64_t scanned = call.integer("num_scan_inputs", 0);
  require(scanned >= 1 && size_t(scanned) <= call.inputCount(), "num_scan_inputs does not suit the inputs");
  Unroller body{call};
  std::vector<Value> lists;
  for (size_t index = 0; index < call.inputCount(); ++index) {
    if (index + scanned < call.inputCount()) {
      body.carried.push_back(call.operand(index));
      continue;
    }
    Value list = call.moveAxis(call.input(index),
                               Call::checkedAxis(entry("scan_input_axes", lists.size()), rankOf(call.input(index))), 0);
    lists.push_back(entry("scan_input_directions", lists.size()) != 0 ? call.reverse(list, 0) : list);
    require(shapeOf(list)[0] == shapeOf(lists[0])[0], "the scanned inputs differ in length");
  }
  while (body.iterations < shapeOf(lists[0])[0]) {
    std::vector<Operand> items;
    for (auto [index, list] : llvm::enumerate(lists))
      items.push_back({call.reshape(call.slice(list, 0, body.iterations, 1), shapeOf(list).drop_front()),
                       call.operand(body.carried.size() + index).type});
    body.iterate({}, items);
  }
  for (auto [index, list] : llvm::enumerate(body.collected)) {
    if (entry("scan_output_directions", index) != 0)
      std::ranges::reverse(*list.sequence);
    call.setOutput(body.carried.size() + index, stack(call, *list.sequence, entry("scan_output_axes", index)),
                   list.type);
  }
  return setOutputs(call, body.carried);
}

const std::vector<Value> &sequenceOf(Call &call) {
  require(call.operand(0).sequence.has_value(), "input 0 must be a sequence");
  return *call.operand(0).sequence;
}

Value setSequence(Call &call, std::vector<Value> items, ElementType type) {
  for (Value item : items)
    require(elementOf(item) == computeType(type, call.getContext()), "a sequence must hold tensors of one type");
  return setOutputs(call, Operand{{}, type, std::move(items)});
}

/// From 0 to `last`, which is the default.
int64_t positionIn(Call &call, size_t input, int64_t last) {
  auto size = double(sequenceOf(call).size());
  double position = call.has(input) ? call.knownScalar(input) : double(last);
  require(position >= -size && position <= double(last), "position ", position, " is outside a sequence of ", size);
  return int64_t(position < 0 ? position + size : position);
}

Value sequenceConstruct(Call &call) {
  std::vector<Value> items;
  items.reserve(call.inputCount());
  for (size_t index = 0; index < call.inputCount(); ++index)
    items.push_back(call.input(index));
  return setSequence(call, items, call.operand(0).type);
}

Value sequenceInsert(Call &call) {
  std::vector<Value> items = sequenceOf(call);
  items.insert(items.begin() + positionIn(call, 2, std::ssize(items)), call.input(1));
  return setSequence(call, items, call.operand(1).type);
}

Value sequenceErase(Call &call) {
  std::vector<Value> items = sequenceOf(call);
  items.erase(items.begin() + positionIn(call, 1, std::ssize(items) - 1));
  return setSequence(call, items, call.operand(0).type);
}

Value sequenceAt(Call &call) { return sequenceOf(call)[positionIn(call, 1, std::ssize(sequenceOf(call)) - 1)]; }

Value splitToSequence(Call &call) {
  Value input = call.input(0);
  int64_t axis = call.axisOf(input, 0), size = shapeOf(input)[axis];
  Dims lengths = call.has(1) ? call.knownInts(1) : Dims{1};
  if (!call.has(1) || rankOf(call.input(1)) == 0) {
    int64_t chunk = lengths.pop_back_val();
    require(chunk > 0 && size / chunk <= kMaxNodes, "it cannot split ", size, " elements into parts of ", chunk);
    for (int64_t start = 0; start < size; start += chunk)
      lengths.push_back(std::min(chunk, size - start));
  }
  std::vector<Value> items = splitAlong(call, input, axis, lengths);
  if (!call.has(1) && !call.flag("keepdims", true))
    for (Value &item : items)
      item = call.reshape(item, joinDims({shapeOf(input).take_front(axis), shapeOf(input).drop_front(axis + 1)}));
  return setSequence(call, items, call.operand(0).type);
}

Value concatFromSequence(Call &call) {
  require(!sequenceOf(call).empty(), "the sequence is empty");
  int64_t axis = call.required<int64_t>("axis");
  return call.flag("new_axis") ? stack(call, sequenceOf(call), axis) : joinAlong(call, sequenceOf(call), axis);
}

const Operator kControlOperators[] = {
    {"If", branch, "then_branch else_branch"},
    {"Loop", loop, "body"},
    {"Scan", scan,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
    {"SequenceEmpty", [](Call &c) { return setSequence(c, {}, elementTypeOf(c.integer("dtype", 1), "the sequence")); },
     "dtype"},
    {"SequenceConstruct", sequenceConstruct},
    {"SequenceInsert", sequenceInsert},
    {"SequenceErase", sequenceErase},
    {"SequenceAt", sequenceAt},
    {"SequenceLength",
     [](Call &c) { return c.typed(c.splat(c.getI32Type(), {}, double(sequenceOf(c).size())), ElementType::I64); }},
    {"SplitToSequence", splitToSequence, "axis keepdims"},
    {"ConcatFromSequence", concatFromSequence, "axis new_axis"},
};

} // namespace

ArrayRef<Operator> controlOperators() { return kControlOperators; }

} // namespace hlx::importer
