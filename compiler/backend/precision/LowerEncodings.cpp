// matmul(x, dequantize(w, scales))   ->   matmul(x, cast(w)) * scales
// any other dequantize(w, scales)    ->   cast(w) * scales
// Block encodings stay as they are, and the emitter decodes them.
#include "compiler/backend/precision/LowerEncodings.h"

#include "compiler/ir/Queries.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "compiler/weights/EncodeWeights.h"

namespace hlx {
namespace {

/// Multiplies every use of `values` by `scales`: after the product where that is the same, and else before the use.
void applyScales(Builder &b, Value values, Value scales) {
  Value scaled;
  for (mlir::OpOperand *use : llvm::to_vector(llvm::make_pointer_range(values.getUses()))) {
    Operation *user = use->getOwner();
    if (auto transpose = dyn_cast<TransposeOp>(user)) {
      applyScales(b, transpose, b.transpose(scales, transpose.getPermutation()));
    } else if (isa<MatmulOp>(user) && isRightOperandOfProduct(*use) && shapeOf(scales).end()[-2] == 1) {
      Value result = Builder::after(user).mul(user->getResult(0), scales);
      user->getResult(0).replaceAllUsesExcept(result, result.getDefiningOp());
    } else {
      scaled = scaled ? scaled : Builder::after(values.getDefiningOp()).mul(values, scales);
      use->set(scaled);
    }
  }
}

/// Repeats each scale over its rectangle of the weight, along the axes that have several.
Value spreadScales(Builder &b, Value scales, ArrayRef<int64_t> shape) {
  Dims split, repeated, spread;
  for (auto [count, size] : llvm::zip(shapeOf(scales), shape)) {
    int64_t repeats = count == 1 ? 1 : size / count;
    split.append({count, 1});
    repeated.append({count, repeats});
    spread.push_back(count * repeats);
  }
  return shapeOf(scales) == ArrayRef(spread) ? scales
                                             : b.reshape(b.broadcast(b.reshape(scales, split), repeated), spread);
}

/// Whether the target's shaders can load the stored type. `portable` may not count on 16-bit loads.
bool isLoadedAsFloats(DequantizeOp op, Target target) {
  Type stored = elementOf(op.getStored());
  if (stored.isF16() || stored.isBF16())
    return usesBf16(target) || (usesF16(target) && stored.isF16());
  return isa<mlir::FloatType>(stored);
}

/// The 16-bit targets store frozen matrices in their operand type anyway.
void keepSixteenBitSources(ModuleOp module) {
  ModuleEditor editor(module);
  for (auto &[weight, reads] : findMatrices(module)) {
    const WeightEncoding *source = findEncoding(weight.getSource().value_or(""));
    if (weight.getRole() == Role::Frozen && source &&
        llvm::is_contained({ElementType::F16, ElementType::BF16}, source->storedType))
      encodeBuffer(editor, weight, reads, *source);
  }
}

/// A copy of a dequantize and of the views that lead from it to `value`.
Value copyChain(Builder &b, Value value) {
  auto view = value.getDefiningOp<ViewOpInterface>();
  Value input = view ? copyChain(b, view.getInput()) : Value();
  Operation *copy = b.clone(*value.getDefiningOp());
  if (view)
    cast<ViewOpInterface>(copy).getInputMutable().set(input);
  return copy->getResult(0);
}

void copyForEachUser(EntryOp entry) {
  for (Operation &user : *entry.getBody())
    for (mlir::OpOperand &use : user.getOpOperands())
      if (!isView(&user) && beforeViews(use.get()).getDefiningOp<DequantizeOp>()) {
        Builder b = Builder::before(&user);
        use.set(copyChain(b, use.get()));
      }
  eraseDeadOps(entry);
}

} // namespace

void lowerDequantize(DequantizeOp op) {
  Builder b = Builder::before(op);
  Value values = b.convert(op.getStored(), elementOf(op)), scales = op.getScales();
  op.replaceAllUsesWith(values);
  op.erase();
  if (scales) {
    Builder beforeValues = Builder::before(values.getDefiningOp());
    applyScales(beforeValues, values, spreadScales(beforeValues, scales, shapeOf(values)));
  }
}

void lowerEncodings(ModuleOp module, Target target) {
  if (target == Target::Portable)
    keepSixteenBitSources(module);
  for (EntryOp entry : module.getOps<EntryOp>()) {
    auto floats = llvm::filter_to_vector(entry.getOps<DequantizeOp>(),
                                         [&](DequantizeOp op) { return isLoadedAsFloats(op, target); });
    llvm::for_each(floats, lowerDequantize);
    if (!floats.empty())
      simplify(entry);
    copyForEachUser(entry);
  }
}

} // namespace hlx
