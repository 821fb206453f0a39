#include "compiler/frontend/onnx/PaddedLists.h"

#include "compiler/frontend/onnx/GraphImporter.h"
#include "compiler/ir/AxisFlow.h"

namespace hlx::importer {
namespace {

constexpr const char *kRule =
    "the length of a NonZero's result depends on the data, but shapes are static, so it may only choose rows that are "
    "computed one by one and then scattered. Write x[mask] with torch.where, and export a mixture of experts with "
    "experts_implementation='batched_mm'";

SmallVector<Value> valuesOf(ArrayRef<Operand> operands) {
  SmallVector<Value> values;
  for (const Operand &operand : operands) {
    if (operand.value)
      values.push_back(operand.value);
    if (operand.sequence)
      llvm::append_range(values, *operand.sequence);
  }
  return values;
}

bool containsAny(const DenseSet<Value> &set, ArrayRef<Operand> operands) {
  return llvm::any_of(valuesOf(operands), [&](Value value) { return set.contains(value); });
}

/// Whether the list runs along the scatter's updates, and nowhere else.
bool endsList(ScatterOp scatter, const AxisFlow &flow, int64_t length) {
  auto hasStride = [&](Value value, int64_t stride) { return flow.strides.lookup_or(value, stride) == stride; };
  return !flow.strides.contains(scatter.getBase()) && shapeOf(scatter.getIndices())[1] == length &&
         hasStride(scatter.getIndices(), 1) && hasStride(scatter.getUpdates(), shapeOf(scatter.getUpdates())[2]);
}

void dropPaddingOf(const PaddedLists::List &list) {
  auto isEarlier = [](Operation *lhs, Operation *rhs) { return lhs->isBeforeInBlock(rhs); };
  std::set<Operation *, decltype(isEarlier)> pending(list.entries.user_begin(), list.entries.user_end());
  AxisFlow flow(sizeOf(list.entries));
  flow.strides[list.entries] = 1;
  while (!pending.empty()) {
    Operation *op = pending.extract(pending.begin()).value();
    require(!isa<WriteOp>(op), "node ", inQuotes(list.node), ": ", kRule);
    if (auto scatter = dyn_cast<ScatterOp>(op); scatter && endsList(scatter, flow, sizeOf(list.entries))) {
      Builder b = Builder::before(scatter);
      Value isReal = b.compare(Predicate::Lt, b.iota(shapeOf(scatter.getIndices()), 1), list.count);
      scatter.getIndicesMutable().set(b.select(isReal, scatter.getIndices(), -1.0));
    } else {
      flow.visit(op);
      pending.insert(op->user_begin(), op->user_end());
    }
  }
}

} // namespace

void PaddedLists::add(const List &list) { lists.push_back(list); }

void PaddedLists::trace(const Node &node, ArrayRef<Operand> inputs, ArrayRef<Operand> outputs,
                        ConstantEvaluator &constants) {
  if (lists.empty() || inputs.empty())
    return;
  bool isFirstPadded = containsAny(padded, inputs.front());
  // A length may give a list its own shape again. AxisFlow sees whatever else such a view does.
  bool isView = isFirstPadded && llvm::is_contained<std::string>({"Expand", "Reshape", "Slice", "Split"}, node.op);
  bool givesLength =
      (isFirstPadded && (node.op == "Shape" || node.op == "Size")) || (!isView && containsAny(lengths, inputs));
  for (Value output : valuesOf(outputs)) {
    bool isConstant = constants.isConstant(output);
    require(!givesLength || isConstant, kRule);
    if (givesLength)
      lengths.insert(output);
    else if (!isConstant &&
             (node.op == "NonZero" || (node.op.starts_with("Scatter") ? isFirstPadded : containsAny(padded, inputs))))
      padded.insert(output);
  }
}

void PaddedLists::explain(const Refusal &refusal, ArrayRef<Operand> inputs) const {
  require(!containsAny(padded, inputs), refusal.what(), "; ", kRule);
}

void PaddedLists::dropPadding(EntryOp entry) const {
  for (WriteOp write : entry.getOps<WriteOp>())
    require(!lengths.contains(write.getValue()), kRule);
  for (const List &list : lists)
    dropPaddingOf(list);
}

} // namespace hlx::importer
