#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/ir/Builder.h"

namespace hlx {
namespace {

/// a[M, K] x b[K, N]   ->   sum over P of a[P, M, K/P] x b[P, K/P, N]
void splitDepth(MatmulOp op, const BackendOptions &options) {
  MatmulSize size = MatmulSize::of(op);
  int64_t parts = chooseDepthSplit(options, op);
  if (parts == 1)
    return;
  Builder builder = Builder::before(op);
  Value lhs = builder.swapAxes(builder.reshape(op.getLhs(), {size.m, parts, size.k / parts}), 0, 1);
  Value rhs = builder.reshape(op.getRhs(), {parts, size.k / parts, size.n});
  auto partials =
      builder.make<MatmulOp>(RankedTensorType::get({parts, size.m, size.n}, builder.getF32Type()), lhs, rhs);
  partials->setAttr(kSplitAttribute, builder.getI64IntegerAttr(parts));
  op.replaceAllUsesWith(builder.convert(builder.reshape(builder.sum(partials, {0}), shapeOf(op)), elementOf(op)));
}

/// reduce(x[O, L, I])   ->   reduce(reduce(x[O, P, L/P, I]))
void splitReduction(ReduceOp op, const DeviceProfile &profile) {
  // Enough workgroups to fill the GPU several times, each with enough to read.
  constexpr int64_t kWorkgroupsPerUnit = 8, kMinElements = 16384, kColumnsPerWorkgroup = 128;
  auto [outer, length, inner] = ReductionSize::of(op);
  int64_t workgroups = outer * ceilDiv(inner, kColumnsPerWorkgroup);
  int64_t wanted = std::min(kWorkgroupsPerUnit * profile.computeUnits / workgroups,
                            length * std::min(inner, kColumnsPerWorkgroup) / kMinElements);
  if (wanted < 8)
    return;

  int64_t quantum = inner == 1 ? 4 : 1, parts = wanted;
  while (parts > wanted / 2 && length % (parts * quantum) != 0)
    --parts;
  bool divides = length % (parts * quantum) == 0;
  if (!divides && op.getKind() != ReduceKind::Sum)
    return;
  parts = divides ? parts : wanted;
  int64_t partLength = roundUp(ceilDiv(length, parts), quantum);

  Builder builder = Builder::before(op);
  Value input = builder.pad(builder.reshape(op.getInput(), {outer, length, inner}), 1, 0, parts * partLength);
  Value partials = builder.reduce(op.getKind(), builder.reshape(input, {outer, parts, partLength, inner}), {2});
  op.replaceAllUsesWith(builder.reshape(builder.reduce(op.getKind(), partials, {1}), shapeOf(op)));
}

} // namespace

void splitForParallelism(ModuleOp module, const BackendOptions &options) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    for (Operation &op : llvm::make_early_inc_range(*entry.getBody())) {
      if (auto matmul = dyn_cast<MatmulOp>(op))
        splitDepth(matmul, options);
      else if (auto reduce = dyn_cast<ReduceOp>(op))
        splitReduction(reduce, *options.profile);
    }
    eraseDeadOps(entry);
  }
}

} // namespace hlx
