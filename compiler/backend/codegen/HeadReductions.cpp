#include "compiler/backend/codegen/HeadReductions.h"

#include "compiler/backend/codegen/Accumulator.h"

#include "llvm/ADT/SetVector.h"

namespace hlx {

HeadReductions::HeadReductions(const KernelContext &context, Emitter &emitter)
    : emitter(emitter), headLength(context.shortestRow()) {
  // For each value that is the same all over a head, the reductions that it is made from.
  DenseMap<Value, llvm::SetVector<ReduceOp>> sources;
  for (Operation &op : context.body().without_terminator()) {
    auto reduction = dyn_cast<ReduceOp>(op);
    if (reduction && reduction.getKernelRoot() == KernelRoot::Row &&
        ReductionSize::of(reduction).length < context.rowSize().length) {
      reductions.push_back(reduction);
      sources[reduction].insert(reduction);
      continue;
    }
    llvm::SetVector<ReduceOp> needed;
    for (Value operand : op.getOperands())
      needed.set_union(sources.lookup(operand));
    if (needed.empty())
      continue;
    Value result = op.getResult(0);
    if (sizeOf(result) < sizeOf(ReduceOp(needed.front()).getInput())) {
      sources[result] = needed;
      continue;
    }
    // Only a broadcast knows which of the head's vectors the thread holds.
    auto broadcast = cast<BroadcastOp>(op);
    emitter.bind(result, [this, broadcast, needed](const Index &flat) mutable {
      bindResults(needed.getArrayRef(), flat);
      return this->emitter.value(broadcast.getInput(), indexThroughView(broadcast, flat));
    });
  }
}

void HeadReductions::bindResults(ArrayRef<ReduceOp> ops, const Index &flat) {
  // One reduction may need another, and bind it anew.
  auto totals = llvm::map_to_vector(ops, [&](ReduceOp op) { return reduce(op, flat); });
  for (auto [op, total] : llvm::zip(ops, totals))
    emitter.bind(ReduceOp(op), total);
}

Expression HeadReductions::reduce(ReduceOp op, const Index &flat) {
  Index own = flat.atLane(0) / kLanes, head = flat.atLane(0) / headLength;
  if (emitter.knows(op, head))
    return emitter.value(op, head);
  int64_t vectors = headLength / kLanes;
  Accumulator sum{op};
  auto addVector = [&](const Index &vector) {
    sum.add(emitter, emitter.value(op.getInput(), vector * kLanes + Index::lane()).asVector().text);
  };
  sum.declare(emitter, false);
  addVector(own);
  // Where several subgroups share a head, each also computes the others' terms. That needs no barrier.
  std::string apart = emitter.newName();
  emitter.block(
      joined("for (uint ", apart, " = gl_SubgroupSize; ", apart, " < ", vectors, "u; ", apart, " += gl_SubgroupSize)"),
      [&] {
        addVector(head * vectors + emitter.variable(joined("(", (own % vectors).text(), ") ^ ", apart), vectors));
      });
  emitter.line(joined("REDUCE_IN_SUBGROUP(", sum.name, ", ", sum.function(), ", ", vectors, "u)"));
  Expression total = sum.total(emitter);
  emitter.remember(op, head, total);
  return total;
}

} // namespace hlx
