// x v + s a,  x w + t b   ->   slices of x [v | w] + [s | t] diag(a, b)       where the thin products are optional
//
// That is query, key and value, or gate and up. Frozen weights are laid one after the other in memory, and others are
// copied.
#include "compiler/backend/fusion/FrozenMatrices.h"
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/Projections.h"
#include "compiler/backend/fusion/StoredOps.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/backend/target/Tuning.h"
#include "compiler/transforms/simplify/Simplify.h"

#include "llvm/ADT/MapVector.h"

namespace hlx {
namespace {

/// Moves what depends on the earlier projections to behind the last. It declines if that is a product or attention,
/// which may be far from the others for the sake of memory.
bool gatherAtLast(ArrayRef<Projection> projections) {
  constexpr size_t kMostOpsBetween = 256;
  DenseSet<Operation *> waiting;
  for (const Projection &projection : projections)
    waiting.insert(projection.op);
  SmallVector<Operation *> dependents;
  Operation *op = projections.front().op, *last = projections.back().op;
  for (size_t count = 0; op != last; ++count) {
    op = op->getNextNode();
    bool waits = llvm::any_of(op->getOperands(), [&](Value value) { return waiting.contains(value.getDefiningOp()); });
    if (count == kMostOpsBetween || (waits && (isMatmul(op) || isAttention(op))))
      return false;
    if (waits && waiting.insert(op).second)
      dependents.push_back(op);
  }
  for (Operation *dependent : llvm::reverse(dependents))
    dependent->moveAfter(last);
  return true;
}

class ProjectionJoiner {
public:
  ProjectionJoiner(ModuleOp module, const BackendOptions &options) : editor(module), options(options) {}

  void run(EntryOp entry) {
    llvm::MapVector<Value, SmallVector<Operation *>> siblings;
    for (Operation &op : *entry.getBody())
      if (std::optional<Projection> projection = Projection::of(op); projection && isWide(*projection))
        siblings[projection->input].push_back(&op);
    // One join may replace the operands of a later one.
    for (auto &[input, ops] : siblings)
      if (ops.size() > 1)
        join(llvm::map_to_vector(ops, [](Operation *op) { return *Projection::of(*op); }));
    eraseDeadOps(entry);
  }

private:
  /// Unlike an adapter's first factor, which shares the input too.
  bool isWide(const Projection &projection) const {
    return 4 * projection.outputs() > shapeOf(projection.input)[1] || frozenWeightOf(projection);
  }

  std::optional<FrozenMatrix> frozenWeightOf(const Projection &projection) const {
    Value weight = projection.weightByOutputs();
    return weight ? FrozenMatrix::of(weight, editor) : std::nullopt;
  }

  /// Empty unless all the weights can be read as one. The projections then have their order.
  SmallVector<FrozenMatrix> findStack(llvm::MutableArrayRef<Projection> projections) const {
    if (!llvm::all_of(projections, [&](const Projection &each) { return frozenWeightOf(each).has_value(); }))
      return {};
    llvm::stable_sort(projections, [&](const Projection &a, const Projection &b) {
      return frozenWeightOf(a)->buffer.getOffset() < frozenWeightOf(b)->buffer.getOffset();
    });
    auto matrices = llvm::map_to_vector(projections, [&](const Projection &each) { return *frozenWeightOf(each); });
    return canBeStacked(matrices, editor) ? matrices : SmallVector<FrozenMatrix>();
  }

  /// A joined copy, decoded or not, must not be too large. Nor may a result go straight to its buffer.
  bool isLegal(ArrayRef<Projection> projections, bool copiesWeights) const {
    const Projection &first = projections.front();
    int64_t bytes = 0;
    for (const Projection &projection : projections) {
      bytes += bytesOf(projection.weight);
      if (elementOf(projection.result()) != elementOf(first.result()) || isWritten(projection.result()))
        return false;
    }
    return !copiesWeights || bytes <= takeOverride(first.op, options, "decoded_bytes", kLargestDecodedCopy);
  }

  /// The zeros of `diag` are multiplied too. A gate makes up for a few of them, and for a copy. Other products would
  /// run side by side anyway.
  static bool pays(ArrayRef<Projection> projections, bool isGate, bool isStacked) {
    constexpr int64_t kLongestDiagonal = 32;
    int64_t thinDepth = 0;
    for (const Projection &projection : projections)
      thinDepth += projection.thinInput ? shapeOf(projection.thinInput)[1] : 0;
    if (isGate)
      return thinDepth <= kLongestDiagonal && (isStacked || projections.front().paysForCopyOfWeights());
    return thinDepth == 0 && isStacked;
  }

  void join(ArrayRef<Projection> inProgramOrder) {
    SmallVector<Projection> projections(inProgramOrder);
    SmallVector<FrozenMatrix> stack = findStack(projections);
    const Projection &first = projections.front();
    bool isGate = projections.size() == 2 && meetInGate(first.result(), projections.back().result());
    if (!pays(projections, isGate, !stack.empty()) ||
        !isLegal(projections, stack.empty() || !stack.front().decoding.empty()) || !gatherAtLast(inProgramOrder))
      return;

    Builder b = Builder::before(inProgramOrder.back().op);
    Projection whole{.input = first.input};
    whole.weight = stack.empty() ? copyWeights(b, projections) : b.swapAxes(readStacked(b, editor, stack), 0, 1);
    joinThinProducts(b, projections, whole);
    Value joined = whole.multiply(b, elementOf(first.result()));
    int64_t start = 0;
    for (const Projection &projection : projections) {
      Value part = b.slice(joined, 1, start, projection.outputs());
      // As a view, it would keep the other parts in memory until the backward pass, which may repeat its heads.
      if (!isGate && isReadBy<AttentionGradOp>(projection.result(), rearranges))
        part.getDefiningOp()->setAttr(kStoredAttribute, b.getUnitAttr());
      projection.result().replaceAllUsesWith(part);
      start += projection.outputs();
    }
  }

  static Value copyWeights(Builder &b, ArrayRef<Projection> projections) {
    auto byOutputs = llvm::map_to_vector(projections, [](const Projection &each) { return each.weightByOutputs(); });
    if (!llvm::is_contained(byOutputs, Value()))
      return b.swapAxes(b.concat(byOutputs, 0), 0, 1);
    return b.concat(llvm::map_to_vector(projections, [](const Projection &each) { return each.weight; }), 1);
  }

  static void joinThinProducts(Builder &b, ArrayRef<Projection> projections, Projection &whole) {
    SmallVector<std::pair<Value, Value>> products;
    int64_t start = 0;
    for (const Projection &each : projections) {
      if (each.thinInput)
        products.emplace_back(each.thinInput, b.pad(b.swapAxes(each.thinWeight, 0, 1), 0, start, whole.outputs()));
      start += each.outputs();
    }
    if (products.empty())
      return;
    llvm::stable_sort(products, [](const auto &a, const auto &b) { return startOf(a.first) < startOf(b.first); });
    whole.thinInput = sideBySide(b, llvm::to_vector(llvm::make_first_range(products)));
    Value diagonal = b.concat(llvm::to_vector(llvm::make_second_range(products)), 1);
    diagonal.getDefiningOp()->setAttr(kStoredAttribute, b.getUnitAttr());
    whole.thinWeight = b.swapAxes(diagonal, 0, 1);
  }

  static int64_t startOf(Value part) {
    auto slice = part.getDefiningOp<SliceOp>();
    return slice ? slice.getStart() : 0;
  }

  /// Where the first factors of a gate's adapters are joined, their results are the slices of one tensor.
  static Value sideBySide(Builder &b, ArrayRef<Value> parts) {
    Value whole = parts.size() == 2 ? joinSlices(b, parts[0], parts[1], 1) : Value();
    return whole ? whole : b.concat(parts, 1);
  }

  ModuleEditor editor;
  const BackendOptions &options;
};

} // namespace

void joinProjections(ModuleOp module, const BackendOptions &options) {
  // In f32 the arithmetic outweighs the traffic that this saves.
  if (!usesMatrixUnits(options.target) || options.fuse == FuseMode::None)
    return;
  ProjectionJoiner joiner(module, options);
  for (EntryOp entry : module.getOps<EntryOp>()) {
    joiner.run(entry);
    interleaveGates(entry);
  }
}

} // namespace hlx
