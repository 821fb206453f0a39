#include "compiler/graph/ModuleEditor.h"
#include "compiler/graph/RegisteredPass.h"
#include "compiler/training/Training.h"

namespace hlx {
namespace {

constexpr const char *kWraps = "index_wraps";

/// The x of `x < 0 ? x + n : x`, which counts negative indices from the end.
Value unwrapped(SelectOp select) {
  Value index = select.getOnFalse();
  auto test = select.getCondition().getDefiningOp<CompareOp>();
  bool wraps =
      test && test.getPredicate() == Predicate::Lt && test.getLhs() == index && splatValue(test.getRhs()) == 0.0;
  return wraps ? index : Value();
}

/// The read of which `indices` holds every element and nothing else, if there is one.
ReadOp sourceOf(Value indices, bool &wraps) {
  while (indices) {
    Operation *op = indices.getDefiningOp();
    wraps |= isa<SelectOp>(op);
    if (auto select = dyn_cast<SelectOp>(op))
      indices = unwrapped(select);
    else if (isa<ReshapeOp, TransposeOp, BroadcastOp>(op))
      indices = op->getOperand(0);
    else
      return dyn_cast<ReadOp>(op);
  }
  return {};
}

const RegisteredPass kPass("limit-indices", "Record the table size that each index input must stay below",
                           [](ModuleOp module, StringRef) {
                             limitIndices(module);
                             return success();
                           });

} // namespace

void limitIndices(ModuleOp module) {
  ModuleEditor editor(module);
  for (EntryOp entry : module.getOps<EntryOp>())
    for (Operation &op : *entry.getBody()) {
      bool wraps = false;
      ReadOp read = isa<GatherOp, CrossEntropyOp>(op) ? sourceOf(op.getOperand(1), wraps) : ReadOp();
      BufferOp input = read ? editor.buffer(read.getBuffer()) : BufferOp();
      if (!input || input.getRole() != Role::Input)
        continue;
      int64_t limit = shapeOf(op.getOperand(0))[1];
      input.setIndexLimit(std::min(limit, input.getIndexLimit().value_or(limit)));
      if (wraps)
        input->setDiscardableAttr(kWraps, mlir::UnitAttr::get(module.getContext()));
    }
}

bool indexWraps(BufferOp input) { return input->hasAttr(kWraps); }

} // namespace hlx
