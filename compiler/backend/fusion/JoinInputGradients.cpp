// a x read @v + b x read @w   ->   [a | b] x read @joined,      where @v and @w are frozen, and lie within @joined
//
// Such a sum is the gradient of an input that several projections share: query, key and value, or gate and up. Joined,
// it is written once. No weight is copied, and other products can go on reading each by itself.
#include "compiler/backend/fusion/FrozenMatrices.h"
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/MatrixSums.h"
#include "compiler/backend/fusion/ShaderLimits.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/backend/target/Tuning.h"

#include "llvm/ADT/SetVector.h"

namespace hlx {
namespace {

/// An addend whose right operand is a frozen weight in the order of its memory.
struct FrozenProduct {
  Value *addend;
  MatmulOp op;
  FrozenMatrix weight;

  static std::optional<FrozenProduct> of(Value &addend, const ModuleEditor &editor) {
    auto op = addend.getDefiningOp<MatmulOp>();
    if (!op || !addend.hasOneUse() || MatmulSize::of(op).isMatvec())
      return std::nullopt;
    std::optional<FrozenMatrix> weight = FrozenMatrix::of(op.getRhs(), editor);
    return weight && !weight->buffer.getWithin() ? std::optional(FrozenProduct{&addend, op, *weight}) : std::nullopt;
  }
};

/// The first op that reads any of the values.
Operation *firstReaderOf(ArrayRef<Value> values) {
  Operation *first = nullptr;
  for (Value value : values)
    for (mlir::OpOperand &use : value.getUses())
      if (!isAnchor(use) && (!first || use.getOwner()->isBeforeInBlock(first)))
        first = use.getOwner();
  return first;
}

/// Moves the ops that make the parts to before `reader`. It declines if a product lies in between, since the first part
/// would then take memory for long, and if one part is made from another.
bool makeTogether(ArrayRef<Value> parts, Operation *reader) {
  constexpr size_t kMostMoved = 128;
  llvm::SetVector<Operation *> late;
  auto addSourceOf = [&](Value value) {
    if (!value.getDefiningOp()->isBeforeInBlock(reader))
      late.insert(value.getDefiningOp());
  };
  llvm::for_each(parts, addSourceOf);
  for (size_t next = 0; next < late.size(); ++next) {
    Operation *op = late[next];
    bool readsPart = llvm::any_of(op->getOperands(), [&](Value operand) { return llvm::is_contained(parts, operand); });
    if (isMatmul(op) || isAttention(op) || readsPart || next == kMostMoved)
      return false;
    llvm::for_each(op->getOperands(), addSourceOf);
  }
  SmallVector<Operation *> ops = late.takeVector();
  llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ops)
    op->moveBefore(reader);
  return true;
}

/// The concatenation takes the place of its parts, so that their kernels can write it. Null if it cannot be made.
Value joinLeftOperands(llvm::MutableArrayRef<FrozenProduct> products) {
  auto parts = llvm::map_to_vector(products, [](FrozenProduct &product) -> Value { return product.op.getLhs(); });
  Operation *reader = firstReaderOf(parts);
  if (DenseSet<Value>(parts.begin(), parts.end()).size() < parts.size() || !makeTogether(parts, reader))
    return {};
  Builder b = Builder::before(reader);
  Value joined = b.concat(parts, 1);
  int64_t start = 0;
  for (Value part : parts) {
    part.replaceUsesWithIf(b.slice(joined, 1, start, shapeOf(part)[1]), [&](mlir::OpOperand &use) {
      return use.getOwner() != joined.getDefiningOp() && !isAnchor(use);
    });
    start += shapeOf(part)[1];
  }
  return joined;
}

void joinSum(BinaryOp sum, ModuleEditor &editor, const BackendOptions &options) {
  SmallVector<Value> addends = addendsOf(sum);
  SmallVector<FrozenProduct> products;
  int64_t rows = 0;
  for (Value &addend : addends) {
    std::optional<FrozenProduct> product = FrozenProduct::of(addend, editor);
    if (product && products.size() < kMaxConcatParts &&
        llvm::all_of(products, [&](FrozenProduct &other) { return other.weight.isStoredLike(product->weight); })) {
      products.push_back(*product);
      rows += shapeOf(product->op.getRhs())[0];
    }
  }
  // In a longer sum the writes do not show, but its large operand would raise the peak of memory.
  constexpr int64_t kLongestSum = 16384;
  if (products.size() < 2 || rows > kLongestSum)
    return;
  MatmulOp first = products.front().op;
  int64_t decodedBytes =
      products.front().weight.decoding.empty() ? 0 : bytesOf(first.getRhs()) / shapeOf(first.getRhs())[0] * rows;
  if (decodedBytes > takeOverride(sum, options, "decoded_bytes", kLargestDecodedCopy))
    return;
  Value lhs = joinLeftOperands(products);
  if (!lhs)
    return;
  Builder b = Builder::before(sum);
  b.location = first.getLoc();
  auto weights = llvm::map_to_vector(products, [](const FrozenProduct &product) { return product.weight; });
  Value joined = b.make<MatmulOp>(first.getType(), lhs, readStacked(b, editor, weights));
  for (FrozenProduct &product : products)
    *product.addend = std::exchange(joined, Value());
  replaceAddends(sum, addends);
}

} // namespace

void joinInputGradients(ModuleOp module, const BackendOptions &options) {
  // In f32 the arithmetic outweighs the traffic that this saves.
  if (!usesMatrixUnits(options.target))
    return;
  ModuleEditor editor(module);
  for (EntryOp entry : module.getOps<EntryOp>()) {
    for (BinaryOp sum : findMatrixSums(entry))
      joinSum(sum, editor, options);
    eraseDeadOps(entry);
  }
}

} // namespace hlx
