#include "compiler/backend/fusion/ColumnSums.h"

#include "compiler/backend/codegen/Index.h"
#include "compiler/backend/target/DeviceProfile.h"
#include "compiler/backend/target/GraphQueries.h"

#include "llvm/ADT/SetVector.h"

namespace hlx {
namespace {

/// Whether a few elementwise ops link the terms with a reduction along rows of the same shape, before or after them.
bool isNearRowReduction(Value terms, ReductionSize rows) {
  constexpr size_t kMostValues = 128;
  llvm::SetVector<Value> linked;
  linked.insert(terms);
  for (size_t next = 0; next < std::min(linked.size(), kMostValues); ++next) {
    SmallVector<Operation *> neighbours(linked[next].getUsers());
    neighbours.push_back(linked[next].getDefiningOp());
    for (Operation *op : neighbours) {
      if (auto reduction = dyn_cast<ReductionOpInterface>(op); reduction && ReductionSize::of(reduction) == rows)
        return true;
      if (!isElementwise(op) && !isa<ReshapeOp>(op))
        continue;
      linked.insert(op->operand_begin(), op->operand_end());
      linked.insert(op->getResult(0));
    }
  }
  return false;
}

} // namespace

bool suitsRowKernel(ReductionSize size, const BackendOptions &options) {
  constexpr int64_t kFewestThreadsPerRow = 32;
  int64_t threadsPerRow = ceilDiv(size.inner, kLanes * kVectorsWithColumnSums);
  return size.inner % kLanes == 0 && threadsPerRow >= kFewestThreadsPerRow &&
         threadsPerRow <= limitsOf(options.target).threads &&
         size.outer * threadsPerRow >= options.profile->residentThreads() / 8;
}

int64_t partsForRowKernel(ReduceOp sum, const BackendOptions &options) {
  // With fewer rows in each part, the partial sums would be nearly as many bytes as the terms.
  constexpr int64_t kFewestRows = 8, kPartsPerUnit = 8;
  auto [outer, rows, columns] = ReductionSize::of(sum);
  if (outer != 1 || sum.getKind() != ReduceKind::Sum || !isFloat(sum) || options.fuse == FuseMode::None)
    return 1;
  int64_t parts = std::clamp<int64_t>(rows / kFewestRows, 1, kPartsPerUnit * options.profile->computeUnits);
  while (rows % parts != 0)
    --parts;
  bool suits = suitsRowKernel({parts, rows / parts, columns}, options);
  return suits && isNearRowReduction(sum.getInput(), {rows, columns, 1}) ? parts : 1;
}

} // namespace hlx
