// matmul(x, w)   ->   matmul(x, to_fragments(w))
//
// The product then loads `w` straight into the matrix units' registers. The copy is a temporary that is made at each
// step, since the forward and the backward product need different ones. It takes the place of a weight's decoded copy.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {
namespace {

bool isLegal(ProductOpInterface product) {
  return !MatmulSize::of(product).isMatvec() && !elementOf(product.getRhs()).isF32();
}

/// The rows that meet each element on the right, if the groups of a grouped product are equal.
int64_t rowsForEachElement(ProductOpInterface product) {
  int64_t rows = MatmulSize::of(product).m;
  auto grouped = dyn_cast<GroupedMatmulOp>(product.getOperation());
  return grouped && grouped.getAxis() == GroupAxis::Rows ? rows / shapeOf(grouped.getRhs()).front() : rows;
}

bool pays(ProductOpInterface product, const BackendOptions &options) {
  Value rhs = product.getRhs();
  if (bytesOf(rhs) > takeOverride(product, options, "decoded_bytes", kLargestDecodedCopy))
    return false;
  int64_t rows = rowsForEachElement(product);
  if (std::optional<Dims> fewestRows = takeOverride(product, options, "fragment_rows"))
    return rows >= fewestRows->front();
  // The other targets also serve GPUs on which this has not been timed. In 8 bits, moving each byte into its matrix
  // costs more than shared memory does.
  MatmulSize size = MatmulSize::of(product);
  if (options.target != Target::Coopmat2 || isInt8Product(product) || !suitsFragments(options, size))
    return false;
  bool isCopiedAnyway = decodesWeight(rhs.getDefiningOp()) &&
                        rows > kMostDecodings * chooseTile(options, size, MatmulOperands::Computed).tile.m;
  return isCopiedAnyway || rows >= options.profile->fewestFragmentRows;
}

Value inFragments(ProductOpInterface product) {
  Value rhs = product.getRhs();
  // A part of a decoded weight is now stored in fragments instead.
  if (decodesWeight(rhs.getDefiningOp()))
    for (Operation *op = rhs.getDefiningOp(); isView(op); op = op->getOperand(0).getDefiningOp())
      op->removeAttr(kStoredAttribute);
  return Builder::before(product).make<ToFragmentsOp>(ToFragmentsOp::typeFor(typeOf(rhs)), rhs);
}

} // namespace

void arrangeFragments(ModuleOp module, const BackendOptions &options) {
  if (!usesMatrixUnits(options.target) || options.fuse == FuseMode::None)
    return;
  DenseMap<Value, Value> copies;
  for (EntryOp entry : module.getOps<EntryOp>())
    for (ProductOpInterface product : entry.getOps<ProductOpInterface>())
      if (isLegal(product) && pays(product, options)) {
        Value &copy = copies[product.getRhs()];
        copy = copy ? copy : inFragments(product);
        product.getRhsMutable().set(copy);
      }
}

} // namespace hlx
