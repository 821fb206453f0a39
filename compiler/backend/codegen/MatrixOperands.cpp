#include "compiler/backend/codegen/MatrixOperands.h"

#include "compiler/backend/target/GraphQueries.h"

namespace hlx {
namespace {

HookAxes axesOf(Value matrix, LoadOrder order) {
  ArrayRef<int64_t> shape = shapeOf(matrix);
  HookAxes axes = HookAxes::rowMajor({product(shape.drop_back(2)), shape[shape.size() - 2], shape.back()});
  return order == LoadOrder::RowMajor ? axes : axes.transposed();
}

MatrixOperand leftOperand(Value matrix, LoadOrder order) {
  return {matrix, axesOf(matrix, order), isLeftDepthMajor(order)};
}

MatrixOperand rightOperand(Value matrix, LoadOrder order) {
  return {matrix, axesOf(matrix, order), isRightDepthMajor(order)};
}

LoadOrder transposed(LoadOrder order) {
  return order == LoadOrder::RowMajor ? LoadOrder::ColumnMajor : LoadOrder::RowMajor;
}

bool isAddressableMatrix(const std::optional<StridedTensor> &tensor, const HookAxes &axes) {
  constexpr int64_t kMaxBytes = int64_t(1) << 32;
  return tensor && tensor->hasAlignedRows(axes) && tensor->stride(0) >= 0 && tensor->stride(1) >= axes.sizes[2] &&
         tensor->memory.extent() * deviceBytes(tensor->memory.element) < kMaxBytes;
}

} // namespace

MatrixOperand inputOfFragments(const KernelContext &context, LoadOrder order) {
  auto op = context.find<ToFragmentsOp>();
  return op.isLeft() ? leftOperand(op.getInput(), order) : rightOperand(op.getInput(), order);
}

LoadOrder contiguousOrder(const KernelContext &context, Value matrix) {
  HookAxes byRows = axesOf(matrix, LoadOrder::RowMajor);
  return countScatteredLoads(context, matrix, byRows.transposed()) < countScatteredLoads(context, matrix, byRows)
             ? LoadOrder::ColumnMajor
             : LoadOrder::RowMajor;
}

ProductRegion::ProductRegion(const KernelContext &context)
    : context(context), op(context.find<ProductOpInterface>()), grouped(context.find<GroupedMatmulOp>()),
      fused(context.find<FusedMatmulOp>()), unzip(context.find<UnzipOp>()), size(MatmulSize::of(op)),
      depth(shapeOf(op.getLhs()).back()), output(HookAxes::rowMajor({size.batch, size.m, unzip ? size.n / 2 : size.n})),
      hasRowPrologue(!rowSizesOf(context.kernel).empty()) {
  if (isTransposed())
    std::swap(size.m, size.n);
  if (!context.columnSums().empty())
    size.fewestTileRows = kRowsOfProductSum;
  DenseSet<Value> afterProduct{op->getResult(0)};
  for (Operation &user : context.body())
    if (llvm::any_of(user.getOperands(), [&](Value operand) { return afterProduct.contains(operand); }))
      afterProduct.insert(user.result_begin(), user.result_end());
  for (auto [position, result] : llvm::enumerate(context.results()))
    if (!llvm::is_contained(context.columnSums(), result.getDefiningOp()))
      (afterProduct.contains(result) ? epilogueResults : prologueResults).push_back(position);
}

std::pair<LoadOrder, LoadOrder> ProductRegion::contiguousOrders(Value left, Value right) const {
  // Fragments count as lying along K.
  LoadOrder ofLeft = isInFragments(left) ? LoadOrder::RowMajor : contiguousOrder(context, left);
  LoadOrder ofRight = isInFragments(right) ? LoadOrder::ColumnMajor : contiguousOrder(context, right);
  return isTransposed() ? std::pair(transposed(ofRight), transposed(ofLeft)) : std::pair(ofLeft, ofRight);
}

MatrixOperand ProductRegion::lhs(LoadOrder order) const {
  return isTransposed() ? rightOperand(op.getRhs(), transposed(order)) : leftOperand(op.getLhs(), order);
}

MatrixOperand ProductRegion::rhs(LoadOrder order) const {
  return isTransposed() ? leftOperand(op.getLhs(), transposed(order)) : rightOperand(op.getRhs(), order);
}

MatrixOperand ProductRegion::thinLhs(LoadOrder order) const {
  return isTransposed() ? rightOperand(fused.getThinRhs(), transposed(order)) : leftOperand(fused.getThinLhs(), order);
}

MatrixOperand ProductRegion::thinRhs(LoadOrder order) const {
  return isTransposed() ? leftOperand(fused.getThinLhs(), transposed(order)) : rightOperand(fused.getThinRhs(), order);
}

bool ProductRegion::decodesRuns(LoadOrder rhsOrder) const {
  // A lookup picks the weights of an expert.
  Operation *source = op.getRhs().getDefiningOp();
  while (source && (isView(source) || isFloatCast(source) || isa<GatherOp>(source)))
    source = source->getOperand(0).getDefiningOp();
  auto weight = llvm::dyn_cast_or_null<DequantizeOp>(source);
  return weight && !isFloat(weight.getStored()) && !rhs(rhsOrder).isDepthMajor && depth % kDecodedRun == 0;
}

bool ProductRegion::takesAnyTileHeight(LoadOrder lhsOrder) const {
  return !lhs(lhsOrder).isDepthMajor && !bounds() && !hasRowPrologue && context.columnSums().empty();
}

bool ProductRegion::isAddressable(LoadOrder lhsOrder, LoadOrder rhsOrder) const {
  Type operandElement = operandType(context.target(), op->getContext());
  auto reachesOperand = [&](const MatrixOperand &operand) {
    std::optional<StridedTensor> tensor = asStrided(context, operand.value, operand.axes);
    return isAddressableMatrix(tensor, operand.axes) && tensor->memory.element == operandElement;
  };
  auto reachesResult = [&](unsigned result) {
    Memory memory = context.result(result);
    return (memory.element.isF32() || memory.element == operandElement) &&
           isAddressableMatrix(asStrided(memory, output), output);
  };
  // A grouped product would work, but at a quarter of the rate of subgroup matrices on Hopper.
  return context.target() == Target::Coopmat2 && !hasRowPrologue && !fused && !grouped && !unzip && !readsFragments() &&
         context.columnSums().empty() && reachesOperand(lhs(lhsOrder)) && reachesOperand(rhs(rhsOrder)) &&
         llvm::all_of(epilogueResults, reachesResult);
}

SmallVector<AttentionPass, 2> passesOf(AttentionOpInterface op) {
  if (isa<AttentionGradOp>(op))
    return {AttentionPass::QueryGrad, AttentionPass::KeyGrad};
  return {AttentionPass::Forward};
}

StringRef passName(AttentionPass pass) {
  return pass == AttentionPass::Forward ? "forward" : pass == AttentionPass::QueryGrad ? "query_grad" : "key_grad";
}

SmallVector<HeadTensor> tensorsOf(AttentionOpInterface op, AttentionPass pass) {
  SmallVector<HeadTensor> tensors{{"Query", op.getQuery()}, {"Key", op.getKey()}, {"Value", op.getValue()}};
  if (pass == AttentionPass::Forward) {
    tensors.push_back({"Output", cast<AttentionOp>(op.getOperation()).getResult(), true});
    return tensors;
  }
  auto gradient = cast<AttentionGradOp>(op.getOperation());
  tensors.push_back({"OutputGrad", gradient.getOutputGrad()});
  if (pass == AttentionPass::QueryGrad)
    tensors.append({{"Output", gradient.getOutput()}, {"QueryGrad", gradient.getQueryGrad(), true}});
  else
    tensors.append({{"KeyGrad", gradient.getKeyGrad(), true}, {"ValueGrad", gradient.getValueGrad(), true}});
  return tensors;
}

} // namespace hlx
