// Mixed precision:   matmul(a, b) : f32   ->   matmul(cast(a), cast(b)) : f16
//
// A type only says how a value is stored if it leaves a kernel, since arithmetic is f32 throughout. The result of a
// product is an *activation*, and so is what follows from activations without changing their range much: a bias, GELU,
// a gate. Activations are stored in 16 bits. Any other op gets its operands cast back to f32, which costs nothing
// inside a kernel, and so residuals and statistics stay f32.
#include "compiler/backend/precision/Precision.h"

#include "compiler/backend/precision/Casts.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

/// The values that reach a buffer without passing a reduction or a product. They keep all their bits.
DenseSet<Value> findExactValues(EntryOp entry) {
  DenseSet<Value> exact;
  for (Operation &op : llvm::reverse(*entry.getBody())) {
    if (auto write = dyn_cast<WriteOp>(op))
      exact.insert(write.getValue());
    else if (!exact.contains(op.getResult(0)))
      continue;
    else if (auto view = dyn_cast<ViewOpInterface>(op))
      exact.insert(view.getInput());
    else if (auto update = dyn_cast<UpdateOpInterface>(op))
      exact.insert(update.getBase());
    else if (isElementwise(&op) || isa<AlongAxisOpInterface>(op))
      exact.insert(op.operand_begin(), op.operand_end());
  }
  return exact;
}

bool isCache(Value value) {
  Operation *source = beforeViews(value).getDefiningOp();
  return isFloatCast(source) ? isCache(cast<CastOp>(source).getInput()) : isa<InsertOp>(source);
}

/// An exporter folds a frozen normalization into such a constant. The large numbers of a mask would overflow f16.
bool isConstantBias(Value value) {
  constexpr double kLargestBias = 1024;
  auto constant = beforeViews(value).getDefiningOp<ConstantOp>();
  if (!constant || !isInMemory(constant) || !isFloat(constant) || !llvm::is_contained(shapeOf(value), sizeOf(constant)))
    return false;
  return llvm::all_of(cast<mlir::DenseElementsAttr>(constant.getValue()).getValues<llvm::APFloat>(),
                      [](const llvm::APFloat &bias) { return std::abs(bias.convertToDouble()) <= kLargestBias; });
}

/// The operands that an op wants in 16 bits.
using Operands = SmallVector<mlir::OpOperand *>;

class PrecisionAssigner {
public:
  PrecisionAssigner(EntryOp entry, Type sixteenBits, const DenseSet<mlir::Attribute> &weights)
      : entry(entry), sixteenBits(sixteenBits), casts(weights), exact(findExactValues(entry)) {}

  void run() {
    for (Operation *op : SmallVector<Operation *>(llvm::make_pointer_range(*entry.getBody()))) {
      traceProducts(op);
      castOperands(op, retypeResults(op));
    }
    for (ReduceOp reduce : llvm::to_vector(entry.getOps<ReduceOp>()))
      sumMultipliedCopy(reduce);
    eraseDeadOps(entry);
  }

private:
  void traceProducts(Operation *op) {
    auto comesFromProduct = [&](mlir::OpOperand &use) { return !isAnchor(use) && fromProducts.contains(use.get()); };
    if (isMatmul(op) || isAttention(op) ||
        (!isa<BroadcastOp>(op) && llvm::any_of(op->getOpOperands(), comesFromProduct)))
      fromProducts.insert(op->result_begin(), op->result_end());
  }

  Operands retypeResults(Operation *op) {
    if (auto matmul = dyn_cast<ProductOpInterface>(op))
      return retypeProduct(matmul);
    if (auto attention = dyn_cast<AttentionOpInterface>(op))
      return retypeAttention(attention);
    if (isa<WriteOp>(op) || exact.contains(op->getResult(0)))
      return {};
    // The backward pass reads a norm's result. It is no activation, since what is computed from it may be a residual.
    if (auto norm = dyn_cast<NormOp>(op)) {
      retype(norm.getResult());
      return {};
    }
    if (!continuesActivation(op))
      return {};
    makeActivation(op->getResult(0));
    return operandsOf(op, [](mlir::OpOperand &use) { return isFloat(use.get()); });
  }

  /// A matrix-vector product runs in f32, and gains only by reading less of its weights.
  Operands retypeProduct(ProductOpInterface op) {
    bool usesMatrixUnits = !isa<MatmulOp>(op) || !MatmulSize::of(op).isMatvec();
    if (usesMatrixUnits && !exact.contains(op->getResult(0)))
      makeActivation(op->getResult(0));
    return operandsOf(op, [&](mlir::OpOperand &use) {
      return isMatrixOperand(use) && isFloat(use.get()) && (usesMatrixUnits || casts.isWeight(use.get()));
    });
  }

  /// Attention takes a cache as it is, and with few queries it needs no matrix units.
  Operands retypeAttention(AttentionOpInterface op) {
    bool isForward = isa<AttentionOp>(op);
    if (isForward && AttentionSize::of(op).isDecoding())
      return {};
    for (Value result : op->getResults())
      if (result != op.getLogSum())
        makeActivation(result);
    return operandsOf(op,
                      [&](mlir::OpOperand &use) { return isMatrixOperand(use) && !(isForward && isCache(use.get())); });
  }

  static Operands operandsOf(Operation *op, llvm::function_ref<bool(mlir::OpOperand &)> isWanted) {
    return Operands(llvm::make_pointer_range(llvm::make_filter_range(op->getOpOperands(), isWanted)));
  }

  /// Whether the op turns activations into an activation of similar range.
  bool continuesActivation(Operation *op) const {
    auto isActivationValue = [&](Value value) { return activations.contains(value); };
    if (!isFloat(op->getResult(0)) || llvm::none_of(op->getOperands(), isActivationValue))
      return false;
    if (auto view = dyn_cast<ViewOpInterface>(op))
      return isActivationValue(view.getInput());
    if (auto unary = dyn_cast<UnaryOp>(op))
      return isActivation(op) ||
             llvm::is_contained({UnaryKind::Neg, UnaryKind::Tanh, UnaryKind::Sigmoid}, unary.getKind());

    // A gate, a mask or a scale. A square could overflow, and so could a factor that is an f32 product.
    auto binary = dyn_cast<BinaryOp>(op);
    if (binary && binary.getKind() == BinaryKind::Mul)
      return binary.getLhs() != binary.getRhs() && llvm::all_of(op->getOperands(), [&](Value operand) {
               return isActivationValue(operand) || !fromProducts.contains(operand);
             });

    // A bias, or a choice among activations. Any other addend is taken for a residual.
    bool keepsRange = binary ? llvm::is_contained({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Max}, binary.getKind())
                             : isa<SelectOp, AlongAxisOpInterface>(op);
    return keepsRange && llvm::all_of(op->getOperands(), [&](Value operand) {
             return isActivationValue(operand) || isBool(operand) || casts.isWeight(operand) ||
                    isConstantBias(operand) || splatValue(operand) == 0.0;
           });
  }

  bool retype(Value result) {
    if (!elementOf(result).isF32())
      return false;
    result.setType(typeOf(result).clone(sixteenBits));
    retyped.insert(result);
    return true;
  }

  void makeActivation(Value result) {
    if (retype(result))
      activations.insert(result);
  }

  /// Every operand that the op does not want in 16 bits gets the type back that it had before this pass.
  void castOperands(Operation *op, const Operands &inSixteenBits) {
    bool multiplies = isMatmul(op) || isAttention(op);
    for (mlir::OpOperand &use : op->getOpOperands()) {
      if (isAnchor(use))
        continue;
      Value operand = use.get();
      Type original = retyped.contains(operand) ? mlir::Float32Type::get(op->getContext()) : elementOf(operand);
      Type wanted = llvm::is_contained(inSixteenBits, &use) ? sixteenBits : original;
      if (multiplies && wanted == sixteenBits && !casts.isWeight(operand))
        multiplied.insert(beforeViews(operand));
      use.set(multiplies ? casts.underViews(operand, wanted) : casts.of(operand, wanted));
    }
  }

  /// A bias gradient sums what the weight gradient multiplies. One 16-bit copy serves both, so no f32 one is stored.
  void sumMultipliedCopy(ReduceOp reduce) {
    Value input = reduce.getInput(), source = beforeViews(input);
    bool sumsColumns = reduce.getKind() == ReduceKind::Sum && reduce.getAxis() + 1 < rankOf(input);
    if (sumsColumns && elementOf(input).isF32() && sizeOf(source) == sizeOf(input) && multiplied.contains(source))
      reduce.getInputMutable().set(casts.of(casts.underViews(input, sixteenBits), elementOf(input)));
  }

  EntryOp entry;
  /// The target's type of matrix operands.
  Type sixteenBits;
  Casts casts;
  const DenseSet<Value> exact;
  /// The results that were f32 before this pass, and those of them that are activations.
  DenseSet<Value> retyped, activations;
  /// What follows from a product element by element, unlike a broadcast factor or a mask.
  DenseSet<Value> fromProducts;
  /// The values of which a product reads a 16-bit copy.
  DenseSet<Value> multiplied;
};

} // namespace

void assignPrecision(ModuleOp module, const BackendOptions &options) {
  if (options.target == Target::Portable)
    return;
  Type sixteenBits = operandType(options.target, module.getContext());
  DenseSet<mlir::Attribute> weights;
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.isWeight())
      weights.insert(mlir::FlatSymbolRefAttr::get(buffer.getSymNameAttr()));
  for (EntryOp entry : module.getOps<EntryOp>())
    PrecisionAssigner(entry, sixteenBits, weights).run();
  storeOperandWeights(module, sixteenBits);
}

} // namespace hlx
