#include "compiler/ir/interpreter/Interpreter.h"

#include "compiler/ir/interpreter/Semantics.h"

namespace hlx {
namespace {

/// The values of one block. Each is dropped after its last use, so that a deep model fits in memory.
class Frame {
public:
  void define(Value value, Elements elements) {
    if (!value.use_empty())
      slots[value] = {std::move(elements), value.getNumUses()};
  }

  const Elements &operator[](Value value) const { return slots.find(value)->second.elements; }

  void execute(Operation &op) {
    auto results = evaluate(&op, llvm::map_to_vector(op.getOperands(), [&](Value value) { return &(*this)[value]; }));
    for (Value operand : op.getOperands())
      if (--slots[operand].usesLeft == 0)
        slots.erase(operand);
    for (auto [value, elements] : llvm::zip(op.getResults(), results))
      define(value, std::move(elements));
  }

private:
  struct Slot {
    Elements elements;
    unsigned usesLeft;
  };
  DenseMap<Value, Slot> slots;
};

semantics::Results evaluateKernel(KernelOp kernel, semantics::Operands operands) {
  Frame frame;
  for (auto [argument, elements] : llvm::zip(kernel.getBody()->getArguments(), operands))
    frame.define(argument, *elements);
  for (Operation &op : kernel.getBody()->without_terminator())
    frame.execute(op);
  return llvm::map_to_vector<1>(kernel.getBody()->back().getOperands(), [&](Value value) { return frame[value]; });
}

/// Visits the ops that `root` depends on, operands first, and stops at those that are done. A visit makes its op done.
void visitOperandsFirst(Operation *root, llvm::function_ref<bool(Operation *)> isDone,
                        llvm::function_ref<void(Operation *)> visit) {
  SmallVector<std::pair<Operation *, bool>> stack{{root, false}};
  while (!stack.empty()) {
    auto [op, expanded] = stack.pop_back_val();
    if (!op || isDone(op))
      continue;
    if (expanded) {
      visit(op);
      continue;
    }
    stack.emplace_back(op, true);
    for (Value operand : op->getOperands())
      stack.emplace_back(operand.getDefiningOp(), false);
  }
}

} // namespace

SmallVector<Elements, 1> evaluate(Operation *op, ArrayRef<const Elements *> operands) {
  if (auto kernel = dyn_cast<KernelOp>(op))
    return evaluateKernel(kernel, operands);
  if (auto topK = dyn_cast<TopKOp>(op))
    return semantics::evaluateTopK(topK, *operands[0]);
  if (isa<QuantizeRowsOp, QuantizeColumnsOp>(op))
    return semantics::evaluateQuantize(op, operands);
  if (isa<UnzipOp>(op))
    return semantics::evaluateUnzip(*operands[0]);
  if (isa<ToFragmentsOp>(op))
    return {*operands[0]};
  if (isComposite(op))
    return semantics::evaluateComposite(op, operands);
  semantics::Results results;
  results.push_back(isElementwise(op) ? semantics::evaluateElementwise(op, operands)
                                      : semantics::evaluatePrimitive(op, operands));
  return results;
}

llvm::MutableArrayRef<double> Interpreter::storageOf(StringRef symbol) {
  auto buffer = symbols.lookup<BufferOp>(symbol);
  assert(buffer && "no such buffer");
  int64_t size = buffer.getTensorType().getNumElements();
  if (std::optional<StringRef> whole = buffer.getWithin())
    return storageOf(*whole).slice(buffer.getOffset(), size);
  return storage.try_emplace(symbol.str(), size).first->second;
}

void Interpreter::set(StringRef buffer, ArrayRef<double> values) {
  llvm::MutableArrayRef<double> target = storageOf(buffer);
  assert(target.size() == values.size() && "wrong number of elements");
  llvm::copy(values, target.begin());
}

Elements Interpreter::get(StringRef buffer) { return storageOf(buffer).vec(); }

void Interpreter::run(StringRef entry) {
  auto program = symbols.lookup<EntryOp>(entry);
  assert(program && "no such entry");
  Frame frame;
  for (Operation &op : *program.getBody()) {
    if (auto read = dyn_cast<ReadOp>(op))
      frame.define(read, get(read.getBuffer()));
    else if (!isa<WriteOp>(op))
      frame.execute(op);
  }
  for (WriteOp write : program.getOps<WriteOp>())
    set(write.getBuffer(), frame[write.getValue()]);
}

bool ConstantEvaluator::isConstant(Value value) {
  visitOperandsFirst(
      value.getDefiningOp(), [&](Operation *op) { return constant.contains(op); },
      [&](Operation *op) {
        bool result = !isa<ReadOp>(op) && llvm::all_of(op->getOperands(), [&](Value operand) {
          return constant.lookup(operand.getDefiningOp());
        });
        constant[op] = result;
      });
  return constant.lookup(value.getDefiningOp());
}

const Elements *ConstantEvaluator::evaluate(Value value) {
  if (!isConstant(value))
    return nullptr;
  auto isDone = [&](Operation *op) {
    return known.contains(op->getResult(0)) ||
           llvm::any_of(op->getResults(), [&](Value result) { return sizeOf(result) > maxElements; });
  };
  auto find = [&](Value key) -> const Elements * {
    auto found = known.find(key);
    return found == known.end() ? nullptr : found->second.get();
  };
  visitOperandsFirst(value.getDefiningOp(), isDone, [&](Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(), find);
    known[op->getResult(0)] = nullptr;
    if (llvm::is_contained(operands, nullptr))
      return;
    for (auto [result, elements] : llvm::zip(op->getResults(), hlx::evaluate(op, operands))) {
      if (isFloat(result))
        for (double &element : elements)
          element = float(element);
      known[result] = std::make_unique<Elements>(std::move(elements));
    }
  });
  return find(value);
}

} // namespace hlx
