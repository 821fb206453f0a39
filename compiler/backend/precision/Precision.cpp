// matmul(a, b) : f32   ->   matmul(cast(a), cast(b)) : f16, and the bias and activation after it in f16 too.
// A type only says how a value is stored if it leaves a kernel: arithmetic is f32 throughout.
#include "compiler/backend/precision/Precision.h"

#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/ir/Builder.h"

namespace hlx {
namespace {

bool usesMatrixUnits(Operation *op) {
  return isa<GroupedMatmulOp>(op) || (isa<MatmulOp>(op) && !MatmulSize::of(cast<ProductOpInterface>(op)).isMatvec());
}

bool isCache(Value value) {
  value = beforeViews(value);
  return isFloatCast(value.getDefiningOp()) ? isCache(value.getDefiningOp()->getOperand(0))
                                            : bool(value.getDefiningOp<InsertOp>());
}

/// Attention takes a cache as it is, and with few queries it needs no matrix units.
bool narrowsOperand(Operation *attention, unsigned index) {
  if (auto forward = dyn_cast<AttentionOp>(attention))
    return shapeOf(forward.getQuery())[1] > kMatvecRows && index < 3 && !isCache(attention->getOperand(index));
  constexpr unsigned kLogSum = 4, kOutputGrad = 5;
  return index <= kOutputGrad && index != kLogSum;
}

class EntryNarrower {
public:
  EntryNarrower(EntryOp entry, Type narrow, const DenseSet<mlir::Attribute> &weights)
      : entry(entry), narrow(narrow), weights(weights) {}

  void run() {
    findExactValues();
    SmallVector<Operation *> ops(llvm::make_pointer_range(*entry.getBody()));
    for (Operation *op : ops)
      rewrite(op);
    for (ReduceOp reduce : llvm::to_vector(entry.getOps<ReduceOp>()))
      sumNarrowCopy(reduce);
    eraseDeadOps(entry);
  }

private:
  /// What reaches a buffer without passing a reduction or a product keeps all its bits.
  void findExactValues() {
    for (Operation &op : llvm::reverse(*entry.getBody())) {
      if (!isa<WriteOp>(op) && !exact.contains(op.getResult(0)))
        continue;
      if (isView(&op) || isa<WriteOp, ScatterOp>(op))
        exact.insert(op.getOperand(0));
      else if (isElementwise(&op) || isa<ConcatOp, PadOp>(op))
        exact.insert(op.operand_begin(), op.operand_end());
    }
  }

  bool isWeight(Value value) const {
    auto read = beforeViews(value).getDefiningOp<ReadOp>();
    return read && weights.contains(read.getBufferAttr());
  }

  /// Whether the op turns activations into an activation of similar range.
  bool continuesActivation(Operation *op) const {
    auto isActivationValue = [&](Value value) { return activations.contains(value); };
    if (!isFloat(op->getResult(0)) || llvm::none_of(op->getOperands(), isActivationValue))
      return false;
    if (isView(op))
      return isActivationValue(op->getOperand(0));
    if (auto unary = dyn_cast<UnaryOp>(op))
      return isActivation(op) ||
             llvm::is_contained({UnaryKind::Neg, UnaryKind::Tanh, UnaryKind::Sigmoid}, unary.getKind());
    auto binary = dyn_cast<BinaryOp>(op);
    if (binary && binary.getKind() == BinaryKind::Mul)
      return binary.getLhs() != binary.getRhs() && llvm::all_of(op->getOperands(), [&](Value operand) {
               return isActivationValue(operand) || !computed.contains(operand);
             });
    if (binary && !llvm::is_contained({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Max}, binary.getKind()))
      return false;
    return isa<BinaryOp, SelectOp, ConcatOp, PadOp>(op) && llvm::all_of(op->getOperands(), [&](Value operand) {
             return isActivationValue(operand) || isBool(operand) || isWeight(operand) || splatValue(operand) == 0.0;
           });
  }

  void setType(Value value) { value.setType(typeOf(value).clone(narrow)); }

  void rewrite(Operation *op) {
    SmallVector<Type> wanted;
    for (Value operand : op->getOperands())
      wanted.push_back(narrowed.contains(operand) ? mlir::Float32Type::get(op->getContext()) : elementOf(operand));
    auto narrowResult = [&](Value result, bool isActivationValue) {
      if (!elementOf(result).isF32())
        return;
      setType(result);
      narrowed.insert(result);
      if (isActivationValue)
        activations.insert(result);
    };

    if (isMatmul(op)) {
      bool onMatrixUnits = usesMatrixUnits(op);
      for (unsigned index : {0, 1})
        if (onMatrixUnits || isWeight(op->getOperand(index)))
          wanted[index] = narrow;
      if (onMatrixUnits && !exact.contains(op->getResult(0)))
        narrowResult(op->getResult(0), true);
    } else if (isAttention(op)) {
      for (unsigned index = 0; index < wanted.size(); ++index)
        if (narrowsOperand(op, index))
          wanted[index] = narrow;
      if (narrowsOperand(op, 0))
        for (Value result : op->getResults().take_front(isa<AttentionOp>(op) ? 1 : 3))
          narrowResult(result, true);
    } else if (auto norm = dyn_cast<NormOp>(op)) {
      // Only the copy for the backward pass is narrow: what is computed from it may be a residual.
      if (!exact.contains(norm.getResult()))
        narrowResult(norm.getResult(), false);
    } else if (!isa<WriteOp>(op) && !exact.contains(op->getResult(0)) && continuesActivation(op)) {
      for (auto [index, operand] : llvm::enumerate(op->getOperands()))
        if (isFloat(operand) && !(isa<AfterOp>(op) && index == 1))
          wanted[index] = narrow;
      narrowResult(op->getResult(0), true);
    }

    bool isProduct = isMatmul(op) || isAttention(op);
    for (auto [operand, type] : llvm::zip(op->getOpOperands(), wanted)) {
      if (isa<AfterOp>(op) && operand.getOperandNumber() == 1)
        continue;
      if (isProduct || (computed.contains(operand.get()) && !isa<BroadcastOp>(op)))
        computed.insert(op->result_begin(), op->result_end());
      if (isProduct && type == narrow && !isWeight(operand.get()))
        multiplied.insert(beforeViews(operand.get()));
      operand.set(isProduct ? convertedAtSource(operand.get(), type) : converted(operand.get(), type));
    }
  }

  /// A bias gradient sums what the weight gradient multiplies. One narrow copy serves both, so no wide one is stored.
  void sumNarrowCopy(ReduceOp reduce) {
    Value input = reduce.getInput(), source = beforeViews(input);
    bool sumsColumns = reduce.getKind() == ReduceKind::Sum && reduce.getAxis() + 1 < std::ssize(shapeOf(input));
    if (sumsColumns && elementOf(input).isF32() && sizeOf(source) == sizeOf(input) && multiplied.contains(source))
      reduce->setOperand(0, converted(convertedAtSource(input, narrow), elementOf(input)));
  }

  Value converted(Value value, Type type) {
    if (elementOf(value) == type)
      return value;
    Value &known = casts[{value, type}];
    if (!known) {
      Builder builder = Builder::after(value.getDefiningOp());
      std::optional<double> splat = splatValue(value);
      // A splat keeps its f32 value, which the kernel uses unrounded.
      known = splat == 0.0 ? builder.splat(type, shapeOf(value), 0) : builder.convert(value, type);
    }
    return known;
  }

  /// Casts under the views, where the cast joins the kernel that made the value and one copy serves all users.
  Value convertedAtSource(Value value, Type type) {
    Operation *view = value.getDefiningOp();
    if (elementOf(value) == type || !isView(view) || (isa<SliceOp>(view) && !isWeight(value) && !isSplit(view)))
      return converted(value, type);
    Value source = convertedAtSource(view->getOperand(0), type);
    Value &known = viewCasts[{value, type}];
    if (!known) {
      Builder builder = Builder::after(view);
      Operation *copy = builder.clone(*view);
      copy->setOperand(0, source);
      known = copy->getResult(0);
      known.setType(typeOf(value).clone(type));
    }
    return known;
  }

  /// Whether the slice takes so much of its input that casting all of it is no waste.
  static bool isSplit(Operation *slice) { return 8 * sizeOf(slice->getResult(0)) >= sizeOf(slice->getOperand(0)); }

  EntryOp entry;
  Type narrow;
  const DenseSet<mlir::Attribute> &weights;
  /// `computed` holds what follows from a product element by element, unlike a broadcast factor or a mask.
  DenseSet<Value> exact, narrowed, activations, computed;
  /// Values of which a product reads a narrow copy.
  DenseSet<Value> multiplied;
  DenseMap<std::pair<Value, Type>, Value> casts, viewCasts;
};

} // namespace

void assignPrecision(ModuleOp module, const BackendOptions &options) {
  if (options.target == Target::Portable)
    return;
  Type narrow = operandType(options.target, module.getContext());
  DenseSet<mlir::Attribute> weights;
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.getRole() == Role::Parameter || buffer.getRole() == Role::Frozen)
      weights.insert(mlir::FlatSymbolRefAttr::get(buffer.getSymNameAttr()));
  for (EntryOp entry : module.getOps<EntryOp>())
    EntryNarrower(entry, narrow, weights).run();
  storeNarrowWeights(module, narrow);
}

} // namespace hlx
