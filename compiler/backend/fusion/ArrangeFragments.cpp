// matmul(x, w)   ->   matmul(x, to_fragments(w)),   or   matmul(to_fragments(x), w)
//
// The product then loads that operand straight into the matrix units' registers. The copy is a temporary, and goes to
// the side whose elements are used most often. It takes the place of a weight's decoded copy.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

#include <deque>

namespace hlx {
namespace {

/// How many matrices on the right share out the rows of a grouped product, or one.
int64_t groupsOfRows(ProductOpInterface product) {
  auto grouped = dyn_cast<GroupedMatmulOp>(product.getOperation());
  return grouped && grouped.getAxis() == GroupAxis::Rows ? shapeOf(grouped.getRhs()).front() : 1;
}

/// In how many multiplications an element of the operand takes part, if the groups are equal.
int64_t timesUsed(mlir::OpOperand &use) {
  auto product = cast<ProductOpInterface>(use.getOwner());
  MatmulSize size = MatmulSize::of(product);
  return isRightOperandOfProduct(use) ? size.m / groupsOfRows(product) : size.n;
}

bool isLegal(mlir::OpOperand &use) {
  auto product = cast<ProductOpInterface>(use.getOwner());
  return !MatmulSize::of(product).isMatvec() && !elementOf(use.get()).isF32() &&
         (isRightOperandOfProduct(use) || (!isInt8Product(product) && groupsOfRows(product) == 1));
}

class FragmentArranger {
public:
  explicit FragmentArranger(const BackendOptions &options)
      : options(options),
        isForced(findOverride(options, "fragment_rows") || findOverride(options, "fragment_columns")) {}

  void run(EntryOp entry) {
    auto products =
        llvm::filter_to_vector(entry.getOps<ProductOpInterface>(), [&](auto product) { return gains(product); });
    for (auto [position, product] : llvm::enumerate(products))
      for (mlir::OpOperand *use : {&product.getLhsMutable(), &product.getRhsMutable()})
        addReader(*use, position);
    for (ProductOpInterface product : products) {
      double left = returnOnCopy(product.getLhsMutable()), right = returnOnCopy(product.getRhsMutable());
      if (std::max(left, right) >= 1)
        readCopy(left > right ? product.getLhsMutable() : product.getRhsMutable());
    }
  }

private:
  /// A copy that may be made, and the products that would share it.
  struct Copy {
    Value fragments;
    int64_t timesUsed = 0;
    size_t lastReader = 0;
  };

  /// Sibling projections share a copy, and the chunks of a loss. A layer that is computed again gets a new one, or the
  /// first would hold its memory through the whole step.
  void addReader(mlir::OpOperand &use, size_t position) {
    constexpr size_t kMostProductsApart = 6;
    Copy *&copy = latestCopies[{use.get(), isRightOperandOfProduct(use)}];
    if (!copy || position - copy->lastReader > kMostProductsApart)
      copy = &copies.emplace_back();
    copy->timesUsed += timesUsed(use);
    copy->lastReader = position;
    copiesOfUses[&use] = copy;
  }

  /// The other targets also serve GPUs on which this has not been timed. In 8 bits, moving each byte into its matrix
  /// costs more than shared memory does.
  bool gains(ProductOpInterface product) const {
    return isForced || (options.target == Target::Coopmat2 && !isInt8Product(product) &&
                        suitsFragments(options, MatmulSize::of(product)));
  }

  /// The time that a copy of the operand would save, over the time that it would take.
  double returnOnCopy(mlir::OpOperand &use) const {
    Operation *product = use.getOwner();
    Value operand = use.get();
    bool isRight = isRightOperandOfProduct(use);
    // The windows of a convolution overlap, and would take more memory than their image.
    if (!isLegal(use) || (!isForced && sizeOf(operand) > sizeOf(beforeViews(operand))) ||
        bytesOf(operand) > takeOverride(product, options, "decoded_bytes", kLargestDecodedCopy))
      return 0;
    auto uses = double(copiesOfUses.lookup(&use)->timesUsed);
    if (isForced)
      return uses / double(takeOverride(product, options, isRight ? "fragment_rows" : "fragment_columns", INT64_MAX));
    if (isRight && isDecodedFirst(use))
      return INFINITY;
    return uses / double(isRight ? options.profile->fewestFragmentRows : options.profile->fewestFragmentColumns);
  }

  bool isDecodedFirst(mlir::OpOperand &use) const {
    MatmulSize size = MatmulSize::of(cast<ProductOpInterface>(use.getOwner()));
    return decodesWeight(use.get().getDefiningOp()) &&
           timesUsed(use) > kMostDecodings * chooseTile(options, size, MatmulOperands::Computed).tile.m;
  }

  void readCopy(mlir::OpOperand &use) {
    Value operand = use.get(), &copy = copiesOfUses.lookup(&use)->fragments;
    // A part of a decoded weight, or an interleaved weight, is now stored in fragments instead.
    if (isRightOperandOfProduct(use))
      for (Operation *op = operand.getDefiningOp(); isView(op); op = op->getOperand(0).getDefiningOp())
        op->removeAttr(kStoredAttribute);
    if (!copy)
      copy = Builder::before(use.getOwner())
                 .make<ToFragmentsOp>(ToFragmentsOp::typeFor(typeOf(operand), !isRightOperandOfProduct(use)), operand);
    use.set(copy);
  }

  const BackendOptions &options;
  bool isForced;
  std::deque<Copy> copies;
  /// By the operand, and whether it is on the right.
  DenseMap<std::pair<Value, int>, Copy *> latestCopies;
  DenseMap<mlir::OpOperand *, Copy *> copiesOfUses;
};

} // namespace

void arrangeFragments(ModuleOp module, const BackendOptions &options) {
  if (usesMatrixUnits(options.target) && options.fuse != FuseMode::None)
    for (EntryOp entry : module.getOps<EntryOp>())
      FragmentArranger(options).run(entry);
}

} // namespace hlx
