// Two walks over an entry. The first goes forwards, and finds what each value would cost to compute again. The second
// goes backwards, so that it knows all of an op's users when it decides: an op is stored if it is a root, if a user
// demands it, or if it is costly and would be computed more than once.
#include "compiler/backend/fusion/StoredOps.h"

#include "compiler/backend/codegen/Hooks.h"
#include "compiler/backend/fusion/Nodes.h"
#include "compiler/backend/fusion/ShaderLimits.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"
#include "compiler/ir/Builder.h"

#include <unordered_map>

namespace hlx {
namespace {

/// What it takes to compute a value from the tensors that are in memory anyway.
struct Cost {
  static constexpr int64_t kCheapOps = 12;

  /// An op counts once for each path to it. Counting stops once the value is not cheap.
  int64_t ops = 0;
  /// Whether it depends on another kernel's result.
  bool needsKernel = false;

  bool isCheap() const { return !needsKernel && ops <= kCheapOps; }
};

DenseMap<Operation *, Cost> measureCosts(EntryOp entry) {
  // A lookup of more elements is as costly to repeat as it is to store.
  constexpr int64_t kLargeLookup = 1 << 15;
  DenseMap<Operation *, Cost> costs;
  for (Operation &op : *entry.getBody()) {
    auto gather = dyn_cast<GatherOp>(op);
    Cost cost{.needsKernel = isRoot(&op) || (gather && sizeOf(gather) > kLargeLookup)};
    if (!isRoot(&op) && !isInMemory(&op)) {
      cost.ops = isView(&op) || isFloatCast(&op) || isa<ConstantOp>(op) ? 0 : 1;
      for (mlir::OpOperand &use : op.getOpOperands()) {
        Cost operand = costs.lookup(use.get().getDefiningOp());
        cost.ops = std::min(cost.ops + (isAnchor(use) ? 0 : operand.ops), Cost::kCheapOps + 1);
        cost.needsKernel |= operand.needsKernel;
      }
    }
    costs[&op] = cost;
  }
  return costs;
}

/// What an op's users would do with it if it were not stored.
struct Usage {
  /// The node that would compute it. Null if only writes and assembled concatenations use it.
  Operation *node = nullptr;
  /// Several nodes would compute it, or one would at several indices.
  bool isShared = false;
  /// It is read in another order than its own.
  bool isReordered = false;
  /// Each element is read many times, as through a broadcast.
  bool isRepeated = false;
  /// A user can only read it from memory.
  bool isDemanded = false;
  /// It is part of a product's prologue, which was found to pay as a whole.
  bool isPrologue = false;
  /// The ops between it and its node, and the levels of branches that their code opens.
  int64_t depth = 0, nesting = 0;
};

/// A mask takes four bytes an element, which is no fewer than the one tensor that it is made from.
bool comparesWithBound(Operation *op) {
  auto isBound = [](Value operand) { return splatValue(operand) || beforeViews(operand).getDefiningOp<IotaOp>(); };
  return isa<CompareOp>(op) && llvm::any_of(op->getOperands(), isBound);
}

/// A view, a cast to a larger type, a decoded weight, a splat and an iota take fewer bytes to read than their stored
/// result would.
bool isFreeToRepeat(Operation *op) {
  bool isWidening = isFloatCast(op) && bytesOf(op->getResult(0)) > bytesOf(cast<CastOp>(op).getInput());
  return isView(op) || isWidening || isa<DequantizeOp>(op) || op->getNumOperands() == 0;
}

/// The biases of joined products are stored side by side once, so that the epilogue needs no branch for each element.
bool joinsBuffers(Operation *op) {
  auto isRead = [](Value part) { return bool(beforeViews(part).getDefiningOp<ReadOp>()); };
  return isa<ConcatOp>(op) && llvm::any_of(op->getOperands(), isRead);
}

bool readsElementsRepeatedly(mlir::OpOperand &use) {
  Operation *op = use.getOwner();
  // Every workgroup of a scatter reads all indices, and every column of a lookup reads its row's.
  return isa<BroadcastOp>(op) || isUseOf(use, &ScatterOp::getIndicesMutable) ||
         (isUseOf(use, &GatherOp::getIndicesMutable) && shapeOf(op->getResult(0)).back() > 1);
}

/// True of a one-hot matrix and of 8-bit weights, but not of an f32 input that is cast to 16 bits.
bool readsLessThanItMakes(Operation *op) {
  SmallVector<Operation *> pending{op};
  int64_t bytes = 0;
  while (!pending.empty()) {
    Operation *next = pending.pop_back_val();
    bytes += isInMemory(next) ? bytesOf(next->getResult(0)) : 0;
    for (Value operand : next->getOperands())
      pending.push_back(operand.getDefiningOp());
  }
  return bytes < bytesOf(op->getResult(0));
}

/// As beforeViews, but it stops at a view that is marked to be stored.
Operation *sourceOf(Value value) {
  Operation *op = value.getDefiningOp();
  return isView(op) && !op->hasAttr(kStoredAttribute) ? sourceOf(op->getOperand(0)) : op;
}

/// Whether the op leads only to a sum that attention's gradient takes itself.
bool isSummedByAttention(Operation *op) {
  if (auto sum = dyn_cast<ReduceOp>(op))
    return bool(attentionGradSummedBy(sum));
  return isa<ReshapeOp, CastOp, PadOp>(op) && op->hasOneUse() && isSummedByAttention(*op->user_begin());
}

bool hasOneReader(Value value) {
  auto isRead = [](mlir::OpOperand &use) { return !isAnchor(use) && !isSummedByAttention(use.getOwner()); };
  return llvm::count_if(value.getUses(), isRead) == 1;
}

/// Whether the value is a few ops after a reduction, whose row kernel would compute it.
bool followsReduction(Value value, int depth = 0) {
  constexpr int kMaxDepth = 8;
  Operation *op = value.getDefiningOp();
  if (isRoot(op) || depth == kMaxDepth)
    return isa<ReductionOpInterface>(op);
  return llvm::any_of(op->getOperands(), [&](Value operand) { return followsReduction(operand, depth + 1); });
}

/// The row kernel that rounds a concatenation to 8 bits can compute its parts, which saves a pass over them.
bool isComputedWhereRounded(ConcatOp concat) {
  auto isComputed = [](Value part) { return !isRoot(beforeViews(part).getDefiningOp()); };
  return isReadBy<QuantizeRowsOp>(concat) && llvm::any_of(concat.getInputs(), isComputed) &&
         llvm::none_of(concat.getInputs(), [](Value part) { return followsReduction(part); });
}

/// The gradients of joined projections go straight into their product's operand, and the products with the parts of a
/// weight into the whole product.
bool canAssemble(ConcatOp concat) {
  // Every row of every part must start on 16 bytes.
  constexpr int64_t kAlignedElements = 8;
  if (shapeOf(concat).back() % kAlignedElements != 0 || isWritten(concat) || isComputedWhereRounded(concat))
    return false;
  bool pays = concat->hasAttr(kStoredAttribute) || llvm::any_of(concat->getUses(), isMatrixOperand) ||
              llvm::any_of(concat->getUsers(), llvm::IsaPred<ToFragmentsOp, QuantizeRowsOp>);
  for (Value part : concat.getInputs()) {
    if (product(shapeOf(part).drop_front(concat.getAxis())) % kAlignedElements != 0)
      return false;
    while (part.hasOneUse() && part.getDefiningOp<ReshapeOp>())
      part = part.getDefiningOp<ReshapeOp>().getInput();
    if (!hasOneReader(part) || isInMemory(part.getDefiningOp()) || part.getDefiningOp<ConcatOp>())
      return false;
    pays |= isAttention(part.getDefiningOp());
  }
  return pays;
}

class StoreChooser {
  static constexpr int64_t kMostCheapReloads = 4;
  /// Every workgroup reads both factors of a gate, so they must fit the cache of a compute unit.
  static constexpr int64_t kWidestGate = 1 << 14;

public:
  StoreChooser(EntryOp entry, const BackendOptions &options)
      : entry(entry), options(options), costs(measureCosts(entry)) {}

  StoredOps run() {
    for (Operation &op : llvm::reverse(*entry.getBody())) {
      if (auto write = dyn_cast<WriteOp>(op))
        demand(beforeReshapes(write.getValue()));
      else if (!isInMemory(&op) && (isRoot(&op) || usages[&op].node || usages[&op].isDemanded))
        decide(&op);
    }
    return std::move(stored);
  }

private:
  void demand(Value value) { usages[value.getDefiningOp()].isDemanded = true; }

  void decide(Operation *op) {
    bool isNode = isRoot(op) ? !joinsTopK(op) : mustBeStored(op);
    if (isNode)
      stored.nodes.insert(op);
    auto concat = dyn_cast<ConcatOp>(op);
    if (isNode && concat && options.fuse != FuseMode::None && canAssemble(concat)) {
      stored.assembled.insert(op);
      for (Value part : concat.getInputs())
        demand(beforeReshapes(part));
      return;
    }
    // A node computes its operands once, whatever its own users do.
    Usage usage = isNode ? Usage{.node = op} : usages[op];
    for (mlir::OpOperand &use : op->getOpOperands()) {
      passUsageTo(use, usage);
      if (isAnchor(use))
        demand(beforeViews(use.get()));
    }
    if (isMatmul(op) || isAttention(op))
      decideMatrixOperands(op);
    // An activation stays the epilogue of the kernel that makes it, as it would be for the product itself.
    if (auto copy = dyn_cast<ToFragmentsOp>(op))
      if (Operation *source = sourceOf(copy.getInput()); costs.lookup(source).needsKernel && !decodesWeight(source))
        usages[source].isDemanded = true;
  }

  bool mustBeStored(Operation *op) {
    const Usage &usage = usages[op];
    if (usage.isDemanded || op->hasAttr(kStoredAttribute) || usage.depth > kMaxExpressionDepth ||
        usage.nesting + branchLevelsOf(op) > kMaxNesting)
      return true;
    if (isFreeToRepeat(op) || usage.isPrologue || op->hasAttr(kInlinedAttribute))
      return false;
    if (options.fuse == FuseMode::None)
      return !isFloatCast(op);
    if (usage.isRepeated && joinsBuffers(op))
      return true;
    if (costs[op].isCheap() || comparesWithBound(op) || (isActivation(op) && !usage.isRepeated))
      return false;
    return usage.isShared || usage.isRepeated;
  }

  void passUsageTo(mlir::OpOperand &use, const Usage &user) {
    Operation *op = use.getOwner();
    Usage &operand = usages[use.get().getDefiningOp()];
    operand.isReordered |=
        user.isReordered || (!isRoot(op) && divisorThrough(use, NodeInput::kInStep) != NodeInput::kInStep);
    operand.isShared |= user.isShared || (operand.node && (operand.node != user.node || operand.isReordered));
    operand.node = user.node;
    operand.isRepeated |= user.isRepeated || readsElementsRepeatedly(use);
    operand.depth = std::max(operand.depth, user.depth + 1);
    operand.nesting = std::max(operand.nesting, user.nesting + branchLevelsOf(op));
  }

  /// Matrix operands are loaded once for each tile, so they are stored first unless a prologue pays.
  void decideMatrixOperands(Operation *op) {
    for (mlir::OpOperand &use : op->getOpOperands()) {
      Operation *source = sourceOf(use.get());
      if (source->hasAttr(kStoredAttribute) || source->hasAttr(kInlinedAttribute))
        continue;
      if (!isMatrixOperand(use))
        usages[source].isRepeated = true;
      else if (isMatmul(op) && reorderingWins(use))
        demand(beforeReshapes(use.get()));
      else if (!isRoot(source) && !isInMemory(source) && !(isMatmul(op) && takesPrologue(use, source)))
        usages[source].isDemanded = true;
    }
  }

  /// How many tiles load each element of the operand.
  int64_t reloadsOf(mlir::OpOperand &use) const {
    MatmulSize size = MatmulSize::of(cast<ProductOpInterface>(use.getOwner()));
    MatmulTile tile = chooseTile(options, size, MatmulOperands::Computed).tile;
    return isRightOperandOfProduct(use) ? ceilDiv(size.m, tile.m) : ceilDiv(size.n, tile.n);
  }

  /// A convolution's filters are stored in the product's order, rather than loaded an element at a time by every tile.
  bool reorderingWins(mlir::OpOperand &use) const {
    auto product = dyn_cast<MatmulOp>(use.getOwner());
    return product && options.fuse != FuseMode::None && !MatmulSize::of(product).isMatvec() &&
           !decodesWeight(use.get().getDefiningOp()) && reloadsOf(use) > kMostCheapReloads &&
           isScatteredView(use.get());
  }

  /// Whether a product computes this operand itself, each time it loads a tile of it.
  bool takesPrologue(mlir::OpOperand &use, Operation *source) {
    if (options.fuse == FuseMode::None)
      return false;
    MatmulSize size = MatmulSize::of(cast<ProductOpInterface>(use.getOwner()));
    bool isRight = isRightOperandOfProduct(use);
    // A matrix-vector product reads each element on the right once.
    if (size.isMatvec() && isRight && !isa<FusedMatmulOp>(use.getOwner())) {
      usages[source].isPrologue = isa<GatherOp>(source) || isFloatCast(source);
      return true;
    }
    // As the epilogue of one factor's product, a gate would make that wait for the other's.
    if (size.isMatvec() && isGate(source) && size.k <= takeOverride(source, options, "gate_width", kWidestGate)) {
      for (Value factor : source->getOperands())
        demand(beforeReshapes(factor));
      return usages[source].isPrologue = true;
    }
    int64_t reloads = reloadsOf(use);
    if (decodesWeight(source))
      return usages[source].isPrologue = decodingPrologueWins(source, reloads);
    // Windows that overlap load an element again for each of them.
    reloads *= ceilDiv(sizeOf(use.get()), sizeOf(source->getResult(0)));
    if (costs[source].isCheap() && (reloads <= kMostCheapReloads || readsLessThanItMakes(source)))
      return true;

    Operation *uncast = isFloatCast(source) ? cast<CastOp>(source).getInput().getDefiningOp() : source;
    if (!isActivation(uncast) || !activationPrologueWins(cast<UnaryOp>(uncast), reloads))
      return false;
    usages[source].isPrologue = usages[uncast].isPrologue = true;
    return true;
  }

  /// Whether the op multiplies the results of two kernels element by element, for one user.
  bool isGate(Operation *op) const {
    auto binary = dyn_cast<BinaryOp>(op);
    return binary && binary.getKind() == BinaryKind::Mul && op->hasOneUse() &&
           llvm::all_of(op->getOperands(), [&](Value factor) {
             Operation *source = beforeReshapes(factor).getDefiningOp();
             return costs.lookup(source).needsKernel && (isMatmul(source) || isElementwise(source));
           });
  }

  /// A product of many rows is faster on a copy of its weight that is decoded just before it. The pass `split` has cut
  /// most weights whose copy would be too large.
  bool decodingPrologueWins(Operation *weight, int64_t reloads) const {
    return reloads <= kMostDecodings ||
           bytesOf(weight->getResult(0)) > takeOverride(weight, options, "decoded_bytes", kLargestDecodedCopy);
  }

  bool activationPrologueWins(UnaryOp activation, int64_t reloads) const {
    if (beforeViews(activation.getInput()).hasOneUse() && activation.getInput().hasOneUse()) {
      explainDeclined(activation, options, "activation prologue: as an epilogue it stores just as little");
      return false;
    }
    if (options.fuse != FuseMode::All && reloads > 1) {
      explainDeclined(activation, options,
                      "activation prologue: it would be computed " + llvm::Twine(reloads) + " times");
      return false;
    }
    return true;
  }

  /// topk(softmax(x)) needs no probabilities but the K that it keeps.
  bool joinsTopK(Operation *op) const {
    auto softmax = dyn_cast<SoftmaxOp>(op);
    if (!softmax)
      return false;
    Operation *user = op;
    while (user->hasOneUse() && (user == op || isa<ReshapeOp>(user)))
      user = *user->user_begin();
    if (auto topK = dyn_cast<TopKOp>(user); topK && shapeOf(topK.getInput()).back() == shapeOf(softmax).back())
      return true;
    if (llvm::any_of(user->getUsers(), llvm::IsaPred<TopKOp>))
      explainDeclined(op, options, "softmax + top-k: the probabilities have another user");
    return false;
  }

  EntryOp entry;
  const BackendOptions &options;
  DenseMap<Operation *, Cost> costs;
  /// References into it stay valid as it grows.
  std::unordered_map<Operation *, Usage> usages;
  StoredOps stored;
};

} // namespace

StoredOps chooseStoredOps(EntryOp entry, const BackendOptions &options) { return StoreChooser(entry, options).run(); }

} // namespace hlx
