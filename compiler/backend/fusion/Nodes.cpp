#include "compiler/backend/fusion/Nodes.h"

#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/ir/Builder.h"

#include <set>
#include <unordered_map>

namespace hlx {
namespace {

/// An expression of at most this many ops that needs no other kernel is recomputed rather than stored.
constexpr int64_t kCheapOps = 12, kLargeLookup = 1 << 15;
/// Keeps a shader, and the recursion that prints it, small.
constexpr int64_t kMaxDepth = 96;

bool isInMemory(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return isa<ReadOp>(op) || (constant && !constant.getValue().isSplat());
}

bool isWidening(Operation *op) { return isFloatCast(op) && bytesOf(op->getResult(0)) > bytesOf(op->getOperand(0)); }

/// The divisor of an op's operand, given the divisor of its result.
int64_t divisorThrough(Operation *op, int64_t divisor, unsigned operand) {
  if (isElementwise(op) || isa<ReshapeOp>(op) || (isa<AfterOp>(op) && operand == 0))
    return divisor;
  if (!isa<BroadcastOp>(op))
    return 0;
  ArrayRef<int64_t> from = shapeOf(op->getOperand(0)), to = shapeOf(op->getResult(0));
  for (; !from.empty() && from.back() == 1; from = from.drop_back(), to = to.drop_back())
    divisor *= to.back();
  return from == to ? divisor : 0;
}

class NodeFinder {
public:
  NodeFinder(EntryOp entry, const BackendOptions &options) : body(*entry.getBody()), options(options) {}

  std::deque<Node> run() {
    for (Operation &op : body)
      measure(&op);
    for (Operation &op : llvm::reverse(body))
      decide(&op);
    std::deque<Node> nodes;
    for (Operation &op : body)
      if (facts[&op].isNode)
        nodes.push_back(collect(&op));
    return nodes;
  }

private:
  struct Facts {
    /// The ops of the expression down to roots and memory, counted as a tree.
    int64_t cost = 0;
    bool needsRoot = false;
    bool isForced = false, isNode = false, isAssembled = false;

    /// The node that the op would be inlined into. With several, or at several indices, `isShared` is set.
    Operation *owner = nullptr;
    bool isShared = false;
    /// Whether some user reads it in another order than its own, or reads an element many times.
    bool isReordered = false, isRepeated = false;
    /// Whether it is part of a matmul's prologue, which was judged as a whole.
    bool isPrologue = false;
    int64_t depth = 0;
  };

  void measure(Operation *op) {
    Facts own;
    // A large lookup is as costly to repeat as it is to store.
    own.needsRoot = isRoot(op) || (isa<GatherOp>(op) && sizeOf(op->getResult(0)) > kLargeLookup);
    if (!isRoot(op) && !isInMemory(op)) {
      own.cost = isView(op) || isFloatCast(op) || isa<ConstantOp>(op) ? 0 : 1;
      for (mlir::OpOperand &use : op->getOpOperands()) {
        const Facts &operand = facts[use.get().getDefiningOp()];
        own.cost = std::min(own.cost + (isAnchor(use) ? 0 : operand.cost), kMaxDepth);
        own.needsRoot |= operand.needsRoot;
      }
    }
    facts[op] = own;
  }

  bool isCheap(Operation *op) { return !facts[op].needsRoot && facts[op].cost <= kCheapOps; }

  bool mustBeStored(Operation *op) {
    const Facts &own = facts[op];
    if (own.isForced || own.depth > kMaxDepth)
      return true;
    if (isView(op) || isWidening(op) || isa<ConstantOp, IotaOp>(op) || own.isPrologue)
      return false;
    if (options.fuse == FuseMode::None)
      return !isFloatCast(op);
    if (isCheap(op) || (isActivation(op) && !own.isRepeated))
      return false;
    return own.isShared || own.isRepeated;
  }

  void decide(Operation *op) {
    if (isInMemory(op))
      return;
    if (auto write = dyn_cast<WriteOp>(op)) {
      facts[beforeReshapes(write.getValue()).getDefiningOp()].isForced = true;
      return;
    }
    // A reshape that only a write or an assembled concatenation uses belongs to no node.
    if (!facts[op].owner && !facts[op].isForced && !isRoot(op))
      return;
    bool isNode = isRoot(op) ? !isSoftmaxOfTopK(op) : mustBeStored(op);
    facts[op].isNode = isNode;
    if (isNode && canAssemble(op)) {
      facts[op].isAssembled = true;
      for (Value part : op->getOperands())
        facts[beforeReshapes(part).getDefiningOp()].isForced = true;
      return;
    }
    Facts own = facts[op];
    if (isNode)
      own = Facts{.owner = op};
    for (mlir::OpOperand &use : op->getOpOperands()) {
      noteUse(use, own);
      if (isAnchor(use))
        facts[beforeViews(use.get()).getDefiningOp()].isForced = true;
    }
    if (isMatmul(op) || isAttention(op))
      decideProductOperands(op);
  }

  void noteUse(mlir::OpOperand &use, const Facts &user) {
    Operation *op = use.getOwner();
    Facts &operand = facts[use.get().getDefiningOp()];
    bool isReordered = user.isReordered || (!isRoot(op) && divisorThrough(op, 1, use.getOperandNumber()) != 1);
    operand.isReordered |= isReordered;
    operand.isShared |= user.isShared || (operand.owner && (operand.owner != user.owner || operand.isReordered));
    operand.owner = user.owner;
    operand.isRepeated |= user.isRepeated || isa<BroadcastOp>(op) ||
                          (isa<ScatterOp>(op) && use.getOperandNumber() == 1) ||
                          (isa<GatherOp>(op) && use.getOperandNumber() == 1 && shapeOf(op->getResult(0)).back() > 1);
    operand.depth = std::max(operand.depth, user.depth + 1);
  }

  /// Matrix operands are loaded once for each tile, so they are stored first unless a prologue pays.
  void decideProductOperands(Operation *op) {
    for (mlir::OpOperand &use : op->getOpOperands()) {
      Operation *source = beforeViews(use.get()).getDefiningOp();
      bool isMatrix =
          isMatmul(op) ? use.getOperandNumber() < 2 : use.getOperandNumber() < (isa<AttentionOp>(op) ? 3U : 6U);
      if (!isMatrix)
        facts[source].isRepeated = true;
      else if (!isRoot(source) && !isInMemory(source) && !(isMatmul(op) && takesPrologue(op, use, source)))
        facts[source].isForced = true;
    }
  }

  bool takesPrologue(Operation *matmul, mlir::OpOperand &use, Operation *source) {
    if (options.fuse == FuseMode::None)
      return false;
    MatmulSize size = MatmulSize::of(cast<ProductOpInterface>(matmul));
    bool isLeft = use.getOperandNumber() == 0;
    // A matrix-vector product reads each element on the right once.
    if (size.isMatvec() && !isLeft) {
      facts[source].isPrologue = isa<GatherOp>(source) || isFloatCast(source);
      return true;
    }
    MatmulTile tile = chooseTile(options, size, MatmulOperands::Computed).tile;
    int64_t reloads = isLeft ? ceilDiv(size.n, tile.n) : ceilDiv(size.m, tile.m);
    if (isCheap(source) && (reloads <= 4 || readsLessThanItMakes(source)))
      return true;

    Operation *inner = isFloatCast(source) ? source->getOperand(0).getDefiningOp() : source;
    if (!isActivation(inner))
      return false;
    if (beforeViews(inner->getOperand(0)).hasOneUse() && inner->getOperand(0).hasOneUse()) {
      explainDeclined(inner, options, "activation prologue: as an epilogue it stores just as little");
      return false;
    }
    if (options.fuse != FuseMode::All && reloads > 1) {
      explainDeclined(inner, options, "activation prologue: it would be computed " + llvm::Twine(reloads) + " times");
      return false;
    }
    facts[source].isPrologue = facts[inner].isPrologue = true;
    return true;
  }

  /// True of a one-hot matrix and of widened FP8 weights, but not of an f32 input that is narrowed.
  static bool readsLessThanItMakes(Operation *op) {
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

  /// topk(softmax(x)) needs no probabilities but the K that it keeps.
  bool isSoftmaxOfTopK(Operation *op) {
    if (!isa<SoftmaxOp>(op))
      return false;
    Operation *user = op;
    while (user->hasOneUse() && (user == op || isa<ReshapeOp>(user)))
      user = *user->user_begin();
    if (isa<TopKOp>(user) && shapeOf(user->getOperand(0)).back() == shapeOf(op->getResult(0)).back())
      return true;
    if (llvm::any_of(user->getUsers(), llvm::IsaPred<TopKOp>))
      explainDeclined(op, options, "softmax + top-k: the probabilities have another user");
    return false;
  }

  /// Attention's three gradients go straight into the gradient of a joint projection.
  bool canAssemble(Operation *op) {
    auto concat = dyn_cast<ConcatOp>(op);
    if (!concat || options.fuse == FuseMode::None || shapeOf(concat).back() % 8 != 0 || isWritten(concat))
      return false;
    bool hasAttention = false;
    for (Value part : concat.getInputs()) {
      if (product(shapeOf(part).drop_front(concat.getAxis())) % 8 != 0)
        return false;
      while (part.hasOneUse() && part.getDefiningOp<ReshapeOp>())
        part = part.getDefiningOp()->getOperand(0);
      if (!part.hasOneUse() || isInMemory(part.getDefiningOp()) || part.getDefiningOp<ConcatOp>())
        return false;
      hasAttention |= isAttention(part.getDefiningOp());
    }
    return hasAttention;
  }

  static bool isWritten(Value value) {
    return llvm::any_of(value.getUsers(), [](Operation *user) {
      return isa<WriteOp>(user) || (isa<ReshapeOp>(user) && isWritten(user->getResult(0)));
    });
  }

  Node collect(Operation *op) {
    Node node{op, Domain::of(op)};
    node.isAssembled = facts[op].isAssembled;
    std::set<std::tuple<void *, int64_t, unsigned>> seen;
    DenseSet<Operation *> inlined;
    SmallVector<NodeInput> pending;
    for (mlir::OpOperand &use : op->getOpOperands()) {
      unsigned index = use.getOperandNumber();
      int64_t divisor = !isRoot(op) ? divisorThrough(op, 1, index) : index == 0 ? 1 : 0;
      if (isa<CrossEntropyOp>(op) && index == 1)
        divisor = node.domain.length;
      pending.push_back({use.get(), divisor, index});
    }
    while (!pending.empty()) {
      NodeInput input = pending.pop_back_val();
      if (!seen.emplace(input.value.getAsOpaquePointer(), input.divisor, input.operand).second)
        continue;
      Operation *source = input.value.getDefiningOp();
      if (facts[source].isNode || isInMemory(source)) {
        node.inputs.push_back(input);
        continue;
      }
      if (inlined.insert(source).second)
        node.inlined.push_back(source);
      for (mlir::OpOperand &use : source->getOpOperands())
        pending.push_back({use.get(), divisorThrough(source, input.divisor, use.getOperandNumber()), input.operand});
    }
    return node;
  }

  mlir::Block &body;
  const BackendOptions &options;
  std::unordered_map<Operation *, Facts> facts;
};

} // namespace

Domain Domain::of(Operation *op) {
  Domain domain;
  domain.size = sizeOf(op->getResult(0));
  if (isa<ReduceOp, NormOp, SoftmaxOp, CrossEntropyOp>(op)) {
    ArrayRef<int64_t> shape = shapeOf(op->getOperand(0));
    auto reduce = dyn_cast<ReduceOp>(op);
    int64_t axis = reduce ? reduce.getAxis() : std::ssize(shape) - 1;
    domain.outer = product(shape.take_front(axis));
    domain.length = shape[axis];
    domain.inner = product(shape.drop_front(axis + 1));
    domain.root = domain.inner == 1 ? KernelRoot::Row : KernelRoot::Column;
    domain.size = domain.inner == 1 ? product(shape) : domain.size;
  } else {
    domain.root = isMatmul(op)         ? KernelRoot::Matmul
                  : isAttention(op)    ? KernelRoot::Attention
                  : isa<ScatterOp>(op) ? KernelRoot::Scatter
                  : isa<InsertOp>(op)  ? KernelRoot::Insert
                  : isa<TopKOp>(op)    ? KernelRoot::TopK
                                       : KernelRoot::Map;
  }
  return domain;
}

std::deque<Node> findNodes(EntryOp entry, const BackendOptions &options) { return NodeFinder(entry, options).run(); }

void explainDeclined(Operation *op, const BackendOptions &options, const llvm::Twine &reason) {
  if (options.explainFusion)
    mlir::emitRemark(op->getLoc(), "declined ") << reason;
}

} // namespace hlx
