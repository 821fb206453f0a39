#include "compiler/backend/fusion/ColumnSums.h"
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

/// a[M, K] x b[E, K, N]   ->   a[M, first part] x b[E, first part, N] + ...      in groups of rows
void splitDepth(GroupedMatmulOp op, const BackendOptions &options) {
  // Each part starts at a whole step of any tile, and at a whole block of any encoding.
  constexpr int64_t kAlignment = 256;
  if (op.getAxis() != GroupAxis::Rows)
    return;
  int64_t depth = MatmulSize::of(op).k, length = roundUp(ceilDiv(depth, chooseDepthSplit(options, op)), kAlignment);
  if (length >= depth)
    return;
  Builder builder = Builder::before(op);
  Value total;
  for (int64_t start = 0; start < depth; start += length) {
    int64_t count = std::min(length, depth - start);
    auto part = builder.make<GroupedMatmulOp>(typeOf(op).clone(builder.getF32Type()), op.getAxis(),
                                              builder.slice(op.getLhs(), 1, start, count),
                                              builder.slice(op.getRhs(), 1, start, count), op.getBounds());
    part->setAttr(kSplitAttribute, builder.getI64IntegerAttr(ceilDiv(depth, length)));
    total = total ? builder.add(total, Value(part)) : part;
  }
  op.replaceAllUsesWith(builder.convert(total, elementOf(op)));
}

/// dk[B, T, G, D]   ->   the sum over P of dk[B, T, G, P, D], and likewise dv
/// Each part sums over fewer of the query heads that share a key head.
void splitHeadGroups(AttentionGradOp op, const DeviceProfile &profile) {
  // A causal mask gives the first workgroups twice the mean work, and two run on a compute unit at once.
  constexpr int64_t kWorkgroupsPerUnit = 3, kMostParts = 8;
  AttentionSize size = AttentionSize::of(op);
  int64_t group = size.heads / size.keyHeads, parts = 1;
  int64_t workgroups = size.batch * size.keyHeads * ceilDiv(size.keys, profile.attentionOnSubgroupMatrices.own);
  for (int64_t more = 2; more <= kMostParts && workgroups * parts < kWorkgroupsPerUnit * profile.computeUnits; ++more)
    parts = group % more == 0 ? more : parts;
  if (parts == 1)
    return;

  Builder builder = Builder::before(op);
  auto inParts = [&](Value heads) { return Dims{size.batch, size.keys, size.keyHeads, parts, shapeOf(heads).back()}; };
  auto repeated = [&](Value heads) {
    return builder.reshape(builder.broadcast(builder.unsqueeze(heads, 3), inParts(heads)),
                           {size.batch, size.keys, -1, shapeOf(heads).back()});
  };
  Value key = repeated(op.getKey()), value = repeated(op.getValue());
  auto split = cast<AttentionGradOp>(builder.clone(*op));
  split.getKeyMutable().set(key);
  split.getValueMutable().set(value);
  // Unlike a reduction, these sums join the kernel that reads them.
  auto sumOfParts = [&](Value grads, Value whole) {
    grads.setType(typeOf(whole).clone({size.batch, size.keys, size.keyHeads * parts, shapeOf(whole).back()}));
    Value all = builder.convert(builder.reshape(grads, inParts(whole)), builder.getF32Type());
    Value total = builder.slice(all, 3, 0, 1);
    for (int64_t part = 1; part < parts; ++part)
      total = builder.add(total, builder.slice(all, 3, part, 1));
    return builder.convert(builder.reshape(total, shapeOf(whole)), elementOf(whole));
  };
  op.replaceAllUsesWith(ValueRange{split.getQueryGrad(), sumOfParts(split.getKeyGrad(), op.getKeyGrad()),
                                   sumOfParts(split.getValueGrad(), op.getValueGrad())});
}

/// The elements that a part of a reduction is a multiple of.
int64_t quantumOf(ReduceOp op) { return ReductionSize::of(op).inner == 1 ? 4 : 1; }

/// Enough to fill the GPU several times, each with enough to read. They divide the length if they can.
int64_t partsForOwnKernel(ReduceOp op, const DeviceProfile &profile) {
  constexpr int64_t kWorkgroupsPerUnit = 8, kMinElements = 16384, kColumnsPerWorkgroup = 128;
  auto [outer, length, inner] = ReductionSize::of(op);
  int64_t workgroups = outer * ceilDiv(inner, kColumnsPerWorkgroup);
  int64_t wanted = std::min(kWorkgroupsPerUnit * profile.computeUnits / workgroups,
                            length * std::min(inner, kColumnsPerWorkgroup) / kMinElements);
  if (wanted < 8)
    return 1;
  for (int64_t parts = wanted; parts >= wanted / 2; --parts)
    if (length % (parts * quantumOf(op)) == 0)
      return parts;
  // Only a sum can be padded with zeros.
  return op.getKind() == ReduceKind::Sum ? wanted : 1;
}

/// reduce(x[O, L, I])   ->   reduce(reduce(x[O, P, L/P, I]))
void cutIntoParts(ReduceOp op, int64_t parts) {
  if (parts == 1)
    return;
  auto [outer, length, inner] = ReductionSize::of(op);
  int64_t partLength = roundUp(ceilDiv(length, parts), quantumOf(op));

  Builder builder = Builder::before(op);
  Value input = builder.pad(builder.reshape(op.getInput(), {outer, length, inner}), 1, 0, parts * partLength);
  Value partials = builder.reduce(op.getKind(), builder.reshape(input, {outer, parts, partLength, inner}), {2});
  op.replaceAllUsesWith(builder.reshape(builder.reduce(op.getKind(), partials, {1}), shapeOf(op)));
}

void splitReduction(ReduceOp op, const BackendOptions &options) {
  if (int64_t parts = partsForRowKernel(op, options); parts > 1)
    return cutIntoParts(op, parts);
  // A sum that one kernel can finish would only gain a second stage.
  bool hasTwoStages = partsForOwnKernel(op, *options.profile) > 1 || options.fuse == FuseMode::All;
  if (Value partials = hasTwoStages ? partialSumsForMatrixKernel(op, options) : Value()) {
    Builder builder = Builder::before(op);
    Value total = builder.sum(partials, {0});
    op.replaceAllUsesWith(builder.reshape(total, shapeOf(op)));
    op = total.getDefiningOp<ReduceOp>();
  }
  if (op)
    cutIntoParts(op, partsForOwnKernel(op, *options.profile));
}

} // namespace

void splitForParallelism(ModuleOp module, const BackendOptions &options) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    decodeInParts(entry, options);
    for (Operation &op : llvm::make_early_inc_range(*entry.getBody())) {
      if (auto matmul = dyn_cast<MatmulOp>(op))
        splitDepth(matmul, options);
      else if (auto grouped = dyn_cast<GroupedMatmulOp>(op))
        splitDepth(grouped, options);
      else if (auto attention = dyn_cast<AttentionGradOp>(op))
        splitHeadGroups(attention, *options.profile);
      else if (auto reduce = dyn_cast<ReduceOp>(op))
        splitReduction(reduce, options);
    }
    eraseDeadOps(entry);
  }
}

} // namespace hlx
