// matmul(x, w)   ->   fused_matmul(quantize_rows(x), quantize_rows(w')')
//
// That covers a layer's forward product and its input gradient, but not its weight gradient, which has no weight for an
// operand. Each product gets its own rounded copy of the weight, unless prepare-weights finds room to keep one.
#include "compiler/backend/precision/Precision.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/ir/ModuleEditor.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

using WeightNames = SmallVector<StringRef>;

/// Adds the weights that the value is made of, and says whether it is made of nothing else.
bool traceWeights(Value value, const ModuleEditor &editor, WeightNames &names, int depth = 0) {
  constexpr int kMaxDepth = 12;
  Operation *op = beforeViews(value).getDefiningOp();
  if (auto read = dyn_cast<ReadOp>(op)) {
    StringRef name = read.getBuffer();
    bool isWeight = editor.buffer(name).isWeight() || name.consume_back(kOperandCopySuffix);
    names.push_back(name);
    return isWeight;
  }
  return depth < kMaxDepth && (isElementwise(op) || isa<DequantizeOp, ConcatOp>(op)) &&
         llvm::all_of(
             op->getOperands(), [&](Value operand) { return traceWeights(operand, editor, names, depth + 1); });
}

/// Empty for an activation.
WeightNames weightsIn(Value value, const ModuleEditor &editor) {
  WeightNames names;
  return traceWeights(value, editor, names) ? names : WeightNames();
}

/// The products that give the logits of a cross-entropy, and their weights. A row of the logits' gradient has one large
/// element and thousands of tiny ones, which would all be rounded to zero. So only those products of a head are
/// rounded.
struct OutputHeads {
  DenseSet<Operation *> products;
  DenseSet<StringRef> weights;
};

OutputHeads findOutputHeads(ModuleOp module, const ModuleEditor &editor) {
  SmallVector<Value> pending;
  module.walk([&](CrossEntropyOp loss) { pending.push_back(loss.getLogits()); });
  OutputHeads heads;
  DenseSet<Operation *> seen;
  while (!pending.empty()) {
    Operation *op = beforeViews(pending.pop_back_val()).getDefiningOp();
    if (!seen.insert(op).second)
      continue;
    if (auto product = dyn_cast<ProductOpInterface>(op)) {
      heads.products.insert(op);
      heads.weights.insert_range(weightsIn(product.getLhs(), editor));
      heads.weights.insert_range(weightsIn(product.getRhs(), editor));
    } else if (!isRoot(op)) {
      llvm::append_range(pending, op->getOperands());
    }
  }
  return heads;
}

/// The bounds of a product with one group of rows, as a chunk of the loss has. Otherwise null.
Value boundsOfRows(Operation *op) {
  auto grouped = dyn_cast<GroupedMatmulOp>(op);
  return grouped && grouped.getAxis() == GroupAxis::Rows && sizeOf(grouped.getBounds()) == 2 ? grouped.getBounds()
                                                                                             : Value();
}

/// Whether the neighbours in memory are those down the matrix's columns. Either answer gives the same numbers.
bool liesByColumns(Value matrix) {
  int64_t axisAlongRows = 1;
  for (Operation *op = matrix.getDefiningOp(); isView(op) || isElementwise(op) || isa<ConcatOp>(op);
       op = matrix.getDefiningOp()) {
    if (auto transpose = dyn_cast<TransposeOp>(op))
      axisAlongRows = transpose.getPermutation()[axisAlongRows];
    else if (isa<ReshapeOp>(op) && axisAlongRows + 1 < rankOf(matrix))
      break;
    else if (isa<ReshapeOp>(op))
      axisAlongRows = rankOf(op->getOperand(0)) - 1;
    matrix = op->getOperand(0);
  }
  return axisAlongRows + 1 < rankOf(matrix);
}

class ProductQuantizer {
public:
  explicit ProductQuantizer(ModuleOp module) : editor(module), heads(findOutputHeads(module, editor)) {}

  /// Returns how many products it has changed.
  int64_t run(EntryOp entry) {
    // Rounding a weight takes longer than a product of few rows does, and generation has many of those.
    constexpr int64_t kFewestRowsOfGeneration = 256;
    int64_t fewestRows = fillsCaches(entry) ? kFewestRowsOfGeneration : kMatvecRows + 1, count = 0;
    for (ProductOpInterface product : llvm::to_vector(entry.getOps<ProductOpInterface>())) {
      Value result = product->getResult(0), bounds = boundsOfRows(product);
      if ((!isa<MatmulOp>(product) && !bounds) || rankOf(result) != 2 || shapeOf(result)[0] < fewestRows ||
          !suits(product))
        continue;
      Builder b = Builder::before(product);
      bool isHead = heads.products.contains(product);
      QuantizedRows lhs = quantized(b, product.getLhs(), false, isHead),
                    rhs = quantized(b, product.getRhs(), true, isHead);
      result.replaceAllUsesWith(b.int8Matmul(lhs, rhs, elementOf(result), bounds));
      ++count;
    }
    copies.clear();
    eraseDeadOps(entry);
    return count;
  }

private:
  bool suits(ProductOpInterface product) const {
    // Below this, a weight does not fill one matrix instruction.
    constexpr int64_t kShortestSide = 32;
    WeightNames left = weightsIn(product.getLhs(), editor), right = weightsIn(product.getRhs(), editor);
    Value weight = left.empty() ? product.getRhs() : product.getLhs();
    // A large head in blocks is decoded in parts, to save the memory that a whole copy would take.
    bool roundsHead = heads.products.contains(product) &&
                      (!decodesWeight(weight.getDefiningOp()) || sizeOf(weight) <= kLargestDecodedCopy);
    auto keepsItsBits = [&](StringRef name) {
      return (heads.weights.contains(name) && !roundsHead) || name.contains(step::kLoraDownSuffix) ||
             name.contains(step::kLoraUpSuffix);
    };
    return left.empty() != right.empty() && llvm::none_of(left.empty() ? right : left, keepsItsBits) &&
           *llvm::min_element(shapeOf(weight).take_back(2)) >= kShortestSide &&
           MatmulSize::of(product).k <= FusedMatmulOp::kLongestIntegerSum;
  }

  /// Products share the rounded copy of an activation, and the chunks of a loss share their head's.
  QuantizedRows quantized(Builder &b, Value operand, bool isRight, bool isHead) {
    QuantizedRows &rows = copies[{operand, isRight}];
    if (!rows.integers || (!isHead && !weightsIn(operand, editor).empty())) {
      Value matrix = b.reshape(operand, shapeOf(operand).take_back(2));
      Value alongDepth = isRight ? b.swapAxes(matrix, 0, 1) : matrix;
      rows = b.quantize(alongDepth, liesByColumns(alongDepth));
    }
    return rows;
  }

  ModuleEditor editor;
  OutputHeads heads;
  DenseMap<std::pair<Value, int>, QuantizedRows> copies;
};

} // namespace

void quantizeProducts(ModuleOp module) {
  ProductQuantizer quantizer(module);
  int64_t count = 0;
  for (EntryOp entry : module.getOps<EntryOp>())
    count += quantizer.run(entry);
  if (count == 0)
    mlir::emitWarning(mlir::UnknownLoc::get(module.getContext()),
                      "--matmul int8 changes nothing: it takes products of five or more rows with a weight of at least "
                      "32 x 32, other than experts and adapters");
}

} // namespace hlx
