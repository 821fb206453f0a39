// A product of many rows is fastest on a decoded copy of its weight, but an output head's would take more memory than a
// layer's activations. So it is decoded a few of its rows at a time, and each part after the product with the one
// before:
//   x w^T   ->   concat(x w[first rows]^T, ...)            x w   ->   x[:, first rows] w[first rows] + ...
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {
namespace {

/// A right operand that is one decoded matrix.
struct DecodedMatrix {
  Value values;
  bool isTransposed;

  static std::optional<DecodedMatrix> of(Value operand, MatmulSize size) {
    Value values = beforeReshapes(operand);
    auto transpose = values.getDefiningOp<TransposeOp>();
    if (transpose)
      values = beforeReshapes(transpose.getInput());
    Dims shape = transpose ? Dims{size.n, size.k} : Dims{size.k, size.n};
    bool isWhole = sizeOf(operand) == size.k * size.n && shapeOf(values) == ArrayRef(shape) &&
                   (!transpose || shapeOf(transpose).back() == size.n);
    return isWhole && decodesWeight(values.getDefiningOp()) ? std::optional(DecodedMatrix{values, bool(transpose)})
                                                            : std::nullopt;
  }
};

/// The same kind of product on other operands.
Value multiplyLike(Builder &builder, ProductOpInterface op, Value lhs, Value rhs, Type element) {
  auto type = RankedTensorType::get({shapeOf(lhs).front(), shapeOf(rhs).back()}, element);
  if (auto grouped = dyn_cast<GroupedMatmulOp>(op.getOperation()))
    return builder.make<GroupedMatmulOp>(type, GroupAxis::Rows, lhs, builder.unsqueeze(rhs, 0), grouped.getBounds());
  return builder.make<MatmulOp>(type, lhs, rhs);
}

void decodeInParts(ProductOpInterface op, const BackendOptions &options) {
  // Each part is whole tiles, and can be split again.
  constexpr int64_t kAlignment = 512;
  MatmulSize size = MatmulSize::of(op);
  Value result = op->getResult(0);
  std::optional<DecodedMatrix> weight = DecodedMatrix::of(op.getRhs(), size);
  // Parts cannot be put side by side in a buffer, so they would double the memory of a result that goes to one.
  if (!weight || rankOf(result) != 2 || isWritten(result) ||
      ceilDiv(size.m, chooseTile(options, size, MatmulOperands::Computed, true).tile.m) <= kMostDecodings)
    return;
  int64_t parts = ceilDiv(bytesOf(weight->values), takeOverride(op, options, "decoded_bytes", kLargestDecodedCopy));
  int64_t rows = shapeOf(weight->values).front(), length = roundUp(ceilDiv(rows, parts), kAlignment);
  if (length >= rows)
    return;

  Builder builder = Builder::before(op);
  SmallVector<Value> products;
  for (int64_t start = 0; start < rows; start += length) {
    int64_t count = std::min(length, rows - start);
    Value part = builder.slice(weight->values, 0, start, count);
    if (!products.empty())
      part = builder.make<AfterOp>(part.getType(), part, products.back());
    part.getDefiningOp()->setAttr(kStoredAttribute, builder.getUnitAttr());
    if (weight->isTransposed) {
      products.push_back(multiplyLike(builder, op, op.getLhs(), builder.swapAxes(part, 0, 1), elementOf(result)));
      continue;
    }
    Value term = multiplyLike(builder, op, builder.slice(op.getLhs(), 1, start, count), part, builder.getF32Type());
    products.push_back(products.empty() ? term : builder.add(products.back(), term));
  }
  Value whole =
      weight->isTransposed ? builder.concat(products, 1) : builder.convert(products.back(), elementOf(result));
  if (weight->isTransposed)
    whole.getDefiningOp()->setAttr(kStoredAttribute, builder.getUnitAttr());
  result.replaceAllUsesWith(whole);
  op->erase();
}

} // namespace

void decodeInParts(EntryOp entry, const BackendOptions &options) {
  for (Operation &op : llvm::make_early_inc_range(*entry.getBody()))
    if (auto grouped = dyn_cast<GroupedMatmulOp>(op);
        isa<MatmulOp>(op) || (grouped && grouped.getAxis() == GroupAxis::Rows))
      decodeInParts(cast<ProductOpInterface>(op), options);
}

} // namespace hlx
