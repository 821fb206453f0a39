#include "compiler/ir/IndexLimits.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/RegisteredPass.h"

namespace hlx {
namespace {

constexpr const char *kMinimum = "index_minimum";

/// An input of which some indices hold every element and nothing else.
struct IndexSource {
  ReadOp read;
  int64_t minimum = 0;
};

/// `x < 0 ? x + n : x` counts negative indices from the end, and `x < 0 ? -1 : x` ignores them.
bool replacesNegatives(SelectOp select) {
  auto test = select.getCondition().getDefiningOp<CompareOp>();
  return test && test.getPredicate() == Predicate::Lt && test.getLhs() == select.getOnFalse() &&
         splatValue(test.getRhs()) == 0.0;
}

IndexSource sourceOf(Value indices, int64_t limit) {
  for (int64_t minimum = 0;;) {
    Operation *op = indices.getDefiningOp();
    if (auto select = dyn_cast<SelectOp>(op); select && replacesNegatives(select)) {
      minimum = splatValue(select.getOnTrue()) ? INT32_MIN : -limit;
      indices = select.getOnFalse();
    } else if (isa<ReshapeOp, TransposeOp, BroadcastOp>(op)) {
      indices = op->getOperand(0);
    } else {
      return {dyn_cast<ReadOp>(op), minimum};
    }
  }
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
      if (!isa<GatherOp, ScatterOp, CrossEntropyOp>(op))
        continue;
      int64_t limit = shapeOf(op.getOperand(0))[1];
      auto [read, minimum] = sourceOf(op.getOperand(1), limit);
      BufferOp input = read ? editor.buffer(read.getBuffer()) : BufferOp();
      if (!input || input.getRole() != Role::Input)
        continue;
      if (std::optional<int64_t> earlier = input.getIndexLimit()) {
        limit = std::min(limit, *earlier);
        minimum = std::max(minimum, indexMinimum(input));
      }
      input.setIndexLimit(limit);
      input->removeDiscardableAttr(kMinimum);
      if (minimum < 0)
        input->setDiscardableAttr(kMinimum, mlir::Builder(module).getI64IntegerAttr(minimum));
    }
}

int64_t indexMinimum(BufferOp input) {
  auto minimum = input->getAttrOfType<mlir::IntegerAttr>(kMinimum);
  return minimum ? minimum.getInt() : 0;
}

} // namespace hlx
