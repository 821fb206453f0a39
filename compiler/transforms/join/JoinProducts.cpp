// x A + a, x B + b   =>   slices of x [A | B] + [a | b]
//
// A step then reads x once for all the products and once for their weights' gradients, and writes x's gradient once.
// In return it copies the weights side by side, so frozen weights, which are large and may be encoded, are left to
// the backend.
#include "compiler/transforms/join/JoinProducts.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/Queries.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace hlx {
namespace {

/// The right operand as it lies in memory: PyTorch's weights are transposed.
Value storedWeightOf(MatmulOp product) {
  auto transpose = product.getRhs().getDefiningOp<TransposeOp>();
  return transpose ? transpose.getInput() : product.getRhs();
}

bool isTransposed(MatmulOp product) { return storedWeightOf(product) != product.getRhs(); }

bool multipliesByParameter(MatmulOp product, const ModuleEditor &editor) {
  auto read = storedWeightOf(product).getDefiningOp<ReadOp>();
  return rankOf(product) == 2 && read && editor.buffer(read.getBuffer()).getRole() == Role::Parameter;
}

/// Copying a weight and its gradient moves about 14 bytes an element, and the passes over the input that are saved
/// about 8. This leaves a wide margin.
bool isCopyCheap(MatmulOp product) { return 8 * shapeOf(product)[1] <= shapeOf(product)[0]; }

/// Like an adapter's first factor, it takes its time in reading the input.
bool isThin(MatmulOp product) { return 4 * shapeOf(product)[1] <= shapeOf(product.getLhs())[1]; }

/// The attention whose query, key or value the product becomes without another product, or null.
Operation *attentionFedBy(MatmulOp product) {
  constexpr size_t kMaxVisited = 48;
  llvm::SetVector<Operation *> reached;
  reached.insert(product);
  for (size_t next = 0; next < reached.size() && next < kMaxVisited; ++next)
    for (mlir::OpOperand &use : reached[next]->getUses()) {
      if (auto attention = dyn_cast<AttentionOpInterface>(use.getOwner()))
        return attention.isMatrixOperand(use) ? use.getOwner() : nullptr;
      if (!isa<ProductOpInterface>(use.getOwner()))
        reached.insert(use.getOwner());
    }
  return nullptr;
}

/// Whether the value comes from buffers and constants by a few views and elementwise ops.
bool isKnownEarly(Value value, int depth = 0) {
  constexpr int kMaxDepth = 6;
  Operation *op = value.getDefiningOp();
  return op->getNumOperands() == 0 ||
         (depth < kMaxDepth && (isView(op) || isElementwise(op)) &&
          llvm::all_of(op->getOperands(), [&](Value operand) { return isKnownEarly(operand, depth + 1); }));
}

/// A bias or a factor that is the same for all rows, and is the only use of a product.
struct Epilogue {
  BinaryOp op;
  Value operand;

  static Epilogue after(Value result) {
    auto op = result.hasOneUse() ? dyn_cast<BinaryOp>(*result.user_begin()) : BinaryOp();
    if (!op || (op.getKind() != BinaryKind::Add && op.getKind() != BinaryKind::Mul))
      return {};
    Value other = op.getLhs() == result ? op.getRhs() : op.getLhs();
    auto broadcast = other.getDefiningOp<BroadcastOp>();
    if (broadcast && shapeOf(broadcast.getInput())[0] == 1 && isKnownEarly(broadcast.getInput()))
      return {op, broadcast.getInput()};
    return splatValue(other) ? Epilogue{op, other} : Epilogue();
  }
};

class Joiner {
public:
  explicit Joiner(ArrayRef<MatmulOp> products) : products(products), b(Builder::before(products.front())) {}

  void run() {
    MatmulOp first = products.front();
    SmallVector<Value> weights;
    for (MatmulOp product : products) {
      weights.push_back(hoisted(storedWeightOf(product)));
      parts.push_back(product);
    }
    Value weight = isTransposed(first) ? b.swapAxes(b.concat(weights, 0), 0, 1) : b.concat(weights, 1);
    joined = b.matmul(first.getLhs(), weight);
    // After the slices, each of these would be a kernel of its own.
    while (joinEpilogues()) {
    }
    int64_t start = 0;
    for (Value part : parts) {
      part.replaceAllUsesWith(b.slice(joined, 1, start, shapeOf(part)[1]));
      start += shapeOf(part)[1];
    }
  }

private:
  /// Moves the ops of a value that is known early to before the joined product.
  Value hoisted(Value value) {
    Operation *op = value.getDefiningOp(), *first = products.front();
    if (!op->isBeforeInBlock(first)) {
      for (Value operand : op->getOperands())
        hoisted(operand);
      op->moveBefore(first);
    }
    return value;
  }

  /// Joins the next epilogues of one kind. Returns whether there was any.
  bool joinEpilogues() {
    auto epilogues = llvm::map_to_vector(parts, Epilogue::after);
    auto *model = llvm::find_if(epilogues, [](const Epilogue &epilogue) { return bool(epilogue.op); });
    if (model == epilogues.end())
      return false;
    BinaryKind kind = model->op.getKind();
    SmallVector<Value> operands;
    for (auto [part, epilogue] : llvm::zip(parts, epilogues)) {
      bool joins = epilogue.op && epilogue.op.getKind() == kind;
      std::optional<double> constant = joins ? splatValue(epilogue.operand) : kind == BinaryKind::Mul ? 1.0 : 0.0;
      operands.push_back(constant ? b.splat(elementOf(part), {1, 1}, *constant) : hoisted(epilogue.operand));
      part = joins ? epilogue.op.getResult() : part;
    }
    if (!llvm::all_equal(operands) || sizeOf(operands.front()) != 1)
      for (auto [operand, part] : llvm::zip(operands, parts))
        operand = b.broadcast(operand, {1, shapeOf(part)[1]});
    else
      operands.resize(1);
    joined = b.binary(kind, joined, b.concat(operands, 1));
    return true;
  }

  ArrayRef<MatmulOp> products;
  Builder b;
  Value joined;
  /// The values that are the slices of `joined`.
  SmallVector<Value> parts;
};

/// Wide products are joined only for one attention, which writes its gradients side by side. The backend joins a gate,
/// for the forward product alone.
SmallVector<SmallVector<MatmulOp>> findSiblings(EntryOp entry, const ModuleEditor &editor) {
  // Keeps a concatenation's shader small.
  constexpr size_t kMaxJoined = 8;
  llvm::MapVector<std::tuple<Value, Operation *, int>, SmallVector<MatmulOp>> siblings;
  for (MatmulOp product : entry.getOps<MatmulOp>()) {
    if (!multipliesByParameter(product, editor) || !isCopyCheap(product))
      continue;
    if (Operation *attention = attentionFedBy(product); attention || isThin(product))
      if (auto &group = siblings[{product.getLhs(), attention, isTransposed(product)}]; group.size() < kMaxJoined)
        group.push_back(product);
  }
  return llvm::filter_to_vector(llvm::make_second_range(siblings), [](const auto &group) { return group.size() > 1; });
}

} // namespace

void joinProducts(ModuleOp module) {
  ModuleEditor editor(module);
  for (EntryOp entry : module.getOps<EntryOp>()) {
    auto groups = findSiblings(entry, editor);
    for (ArrayRef<MatmulOp> products : groups)
      Joiner(products).run();
    if (!groups.empty())
      simplify(entry);
  }
}

} // namespace hlx
