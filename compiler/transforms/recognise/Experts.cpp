// result[m] = matrices[choices[m]] * rows[m] => sort the rows by choice, take one grouped product, and unsort.
//
// That is how a mixture of experts exports with static shapes. As written it copies a matrix for every token.
#include "compiler/ir/ExpertDispatch.h"
#include "compiler/transforms/recognise/Recognise.h"
#include "compiler/transforms/recognise/StridedView.h"

namespace hlx {
namespace {

using patterns::StridedView;

Value groupProduct(MatmulOp product, bool hasMatricesOnLeft) {
  Value matrices = product.getLhs(), vectors = product.getRhs();
  if (!hasMatricesOnLeft)
    std::swap(matrices, vectors);
  StridedView view = StridedView::of(matrices);
  auto gather = view.base.getDefiningOp<GatherOp>();
  if (!gather || rankOf(product) != 3 || shapeOf(vectors)[hasMatricesOnLeft ? 2 : 1] != 1)
    return {};
  ArrayRef<int64_t> shape = shapeOf(matrices);
  int64_t count = shape[0], size = shape[1] * shape[2], experts = shapeOf(gather.getTable())[1];
  auto axes = view.axes(shape);
  if (shapeOf(gather) != ArrayRef<int64_t>{1, count, size} || count <= experts || !axes || (*axes)[0].size() != 1 ||
      (*axes)[0][0].stride != size)
    return {};

  Builder b = Builder::before(product);
  (*axes)[0] = experts == 1 ? StridedView::Steps() : StridedView::Steps{{experts, size}};
  view.base = gather.getTable();
  Value table = view.withAxes(*axes).build(b, {experts, shape[1], shape[2]});
  table = hasMatricesOnLeft ? table : b.swapAxes(table, 1, 2);
  Value result = dispatchToExperts(b, b.reshape(vectors, {count, -1}), b.reshape(gather.getIndices(), {count, 1}),
                                   experts, [&](Value rows, ExpertProduct times) { return times(rows, table); });
  return b.reshape(result, shapeOf(product));
}

} // namespace

void groupExperts(ModuleOp module) {
  for (EntryOp entry : module.getOps<EntryOp>())
    for (MatmulOp product : llvm::to_vector(entry.getOps<MatmulOp>()))
      for (bool hasMatricesOnLeft : {true, false})
        if (Value grouped = groupProduct(product, hasMatricesOnLeft)) {
          product.replaceAllUsesWith(grouped);
          break;
        }
}

} // namespace hlx
