#include "compiler/ir/IndexLimits.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/Queries.h"

namespace hlx {
namespace {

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
    } else if (rearranges(op)) {
      indices = cast<ViewOpInterface>(op).getInput();
    } else {
      return {dyn_cast<ReadOp>(op), minimum};
    }
  }
}

} // namespace

void limitIndices(ModuleOp module) {
  ModuleEditor editor(module);
  for (EntryOp entry : module.getOps<EntryOp>())
    for (IndexingOpInterface op : entry.getOps<IndexingOpInterface>()) {
      int64_t limit = op.getIndexLimit();
      auto [read, minimum] = sourceOf(op.getIndexOperand().get(), limit);
      BufferOp input = read ? editor.buffer(read.getBuffer()) : BufferOp();
      if (!input || input.getRole() != Role::Input)
        continue;
      if (std::optional<int64_t> earlier = input.getIndexLimit()) {
        limit = std::min(limit, *earlier);
        minimum = std::max(minimum, input.getIndexMinimum());
      }
      input.setIndexLimit(limit);
      input.setIndexMinimum(minimum);
    }
}

} // namespace hlx
