// The constants are those of torch.optim.Muon with adjust_lr_fn="match_rms_adamw".
#include "compiler/training/Muon.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/Lora.h"
#include "runtime/plan/StepProtocol.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

namespace hlx {
namespace {

constexpr int kNewtonSchulzSteps = 5;
constexpr double kLinear = 3.4445, kCubic = -4.7750, kQuintic = 2.0315;
constexpr double kLeastNorm = 1e-7;
constexpr double kRootMeanSquareOfAdamW = 0.2;

bool onlyFeedsProducts(Value value) {
  return llvm::all_of(value.getUses(), [](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<ProductOpInterface>(user) ||
           (isa<ViewOpInterface, ConcatOp>(user) && onlyFeedsProducts(user->getResult(0)));
  });
}

/// `X -> (a I + b G + c G G) X` with `G = X X'`, for a stack of matrices whose singular values are at most one. A tall
/// matrix is multiplied from the right instead, which keeps G small.
Value newtonSchulzStep(Builder &b, Value matrices) {
  bool isWide = shapeOf(matrices)[1] <= shapeOf(matrices)[2];
  Value transposed = b.swapAxes(matrices, 1, 2);
  Value gram = isWide ? b.matmul(matrices, transposed) : b.matmul(transposed, matrices);
  Value factor = b.add(b.mul(gram, kCubic), b.mul(b.matmul(gram, gram), kQuintic));
  Value isDiagonal = b.compare(Predicate::Eq, b.iota(shapeOf(gram), 1), b.iota(shapeOf(gram), 2));
  factor = b.add(factor, b.select(isDiagonal, b.splatLike(factor, kLinear), 0.0));
  return isWide ? b.matmul(factor, matrices) : b.matmul(matrices, factor);
}

Value directionsOfRun(Builder &b, Value momentum, const MatrixRun &run) {
  Value padded = b.reshape(b.slice(momentum, 0, run.offset, run.count * run.pitch), {run.count, run.pitch});
  Value norms = b.unary(UnaryKind::Sqrt, b.sum(b.mul(padded, padded), {1}, true));
  Value flattened = b.div(b.slice(padded, 1, 0, run.rows * run.columns), b.max(norms, kLeastNorm));
  Value matrices = b.reshape(flattened, {run.count, run.rows, run.columns});
  for (int step = 0; step < kNewtonSchulzSteps; ++step)
    matrices = newtonSchulzStep(b, matrices);
  matrices = b.mul(matrices, kRootMeanSquareOfAdamW * std::sqrt(double(std::max(run.rows, run.columns))));
  return b.reshape(b.pad(b.reshape(matrices, {run.count, -1}), 1, 0, run.pitch), {-1});
}

} // namespace

DenseSet<Operation *> findHiddenMatrices(ModuleOp module) {
  llvm::StringSet<> others;
  for (BufferOp head : findHeads(module))
    others.insert(head.getSymName());
  for (EntryOp entry : module.getOps<EntryOp>())
    for (ReadOp read : entry.getOps<ReadOp>())
      if (entry.getSymName() == step::kForwardEntry && !onlyFeedsProducts(read))
        others.insert(read.getBuffer());
  DenseSet<Operation *> matrices;
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (int64_t rank = buffer.getTensorType().getRank();
        buffer.getRole() == Role::Parameter && (rank == 2 || rank == 3) && !others.contains(buffer.getSymName()))
      matrices.insert(buffer);
  return matrices;
}

Value muonDirections(Builder &b, Value momentum, ArrayRef<MatrixRun> matrices) {
  auto parts = llvm::map_to_vector(matrices, [&](const MatrixRun &run) { return directionsOfRun(b, momentum, run); });
  return b.pad(b.concat(parts, 0), 0, 0, sizeOf(momentum));
}

} // namespace hlx
