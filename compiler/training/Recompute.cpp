#include "compiler/training/Recompute.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/Dependents.h"
#include "mlir/IR/IRMapping.h"
#include "runtime/plan/StepProtocol.h"

#include <numeric>

namespace hlx {
namespace {

/// A forward value that depends on both weights and inputs, and is not a view. Positions count ops.
struct Activation {
  int64_t born = 0, lastForwardUse = 0;
  /// Made from no other activation, as an embedding is. It is kept, to have something to start again from.
  bool isSource = false;
  bool servesBackward = false;

  bool isKeptAt(int64_t cut) const { return isSource || lastForwardUse >= cut; }
};

class Recomputation {
public:
  Recomputation(EntryOp entry, const ModuleEditor &editor) {
    for (Operation &op : *entry.getBody()) {
      if (auto write = dyn_cast<WriteOp>(op); write && write.getBuffer() == step::kLoss)
        forwardCount = std::ssize(ops);
      positions[&op] = std::ssize(ops);
      ops.push_back(&op);
    }
    gradients = findGradients(entry, editor);
    findActivations(entry, editor);
  }

  /// The last segment is needed again at once, so it stays as it is.
  void run() {
    SmallVector<int64_t> cuts = chooseCuts();
    std::vector<SmallVector<mlir::OpOperand *, 0>> uses(cuts.size());
    for (Operation *op : ArrayRef(ops).drop_front(forwardCount))
      for (mlir::OpOperand &use : op->getOpOperands())
        if (auto found = activations.find(beforeViews(use.get())); found != activations.end())
          if (auto *cut = llvm::upper_bound(cuts, found->second.born);
              cut != cuts.end() && !found->second.isKeptAt(*cut))
            uses[cut - cuts.begin()].push_back(&use);
    for (auto [index, segmentUses] : llvm::enumerate(uses))
      if (!segmentUses.empty())
        repeatSegment(index == 0 ? 0 : cuts[index - 1], cuts[index], segmentUses);
  }

private:
  void findActivations(EntryOp entry, const ModuleEditor &editor) {
    DenseSet<Value> weighted = findDependents(entry, editor, [](BufferOp buffer) {
      return buffer.getRole() == Role::Parameter || buffer.getRole() == Role::Frozen;
    });
    DenseSet<Value> fed =
        findDependents(entry, editor, [](BufferOp buffer) { return buffer.getRole() == Role::Input; });
    for (auto [index, op] : llvm::enumerate(ops)) {
      auto position = int64_t(index);
      bool isSource = true;
      for (Value operand : op->getOperands())
        if (auto found = activations.find(beforeViews(operand)); found != activations.end()) {
          isSource = false;
          found->second.servesBackward |= position > forwardCount;
          if (position <= forwardCount)
            found->second.lastForwardUse = position;
        }
      for (Value result : op->getResults())
        // A chunked loss makes its gradients before the loss is written.
        if (position < forwardCount && !isView(op) && weighted.contains(result) && fed.contains(result) &&
            !gradients.contains(result))
          activations[result] = {position, position, isSource};
    }

    live.resize(forwardCount + 2);
    savedBefore.resize(forwardCount + 1);
    for (auto &[value, activation] : activations) {
      live[activation.born + 1] += sizeOf(value);
      live[activation.lastForwardUse + 1] -= sizeOf(value);
      savedBefore[activation.born + 1] += activation.servesBackward ? sizeOf(value) : 0;
    }
    std::partial_sum(live.begin(), live.end(), live.begin());
    std::partial_sum(savedBefore.begin(), savedBefore.end(), savedBefore.begin());
  }

  /// Ends each segment where the least is live, once it holds between half and all of the budget.
  SmallVector<int64_t> cutsFor(int64_t budget) const {
    SmallVector<int64_t> cuts;
    for (int64_t start = 0; savedBefore.back() - savedBefore[start] > budget;) {
      int64_t best = 0;
      for (int64_t end = start + 1; end <= forwardCount; ++end) {
        int64_t held = savedBefore[end] - savedBefore[start];
        if (held > budget && best)
          break;
        if (!best || 2 * (savedBefore[best] - savedBefore[start]) < budget || live[end] <= live[best])
          best = end;
      }
      cuts.push_back(start = best);
    }
    return cuts;
  }

  /// What crosses the cuts, and the largest segment.
  int64_t estimatePeak(ArrayRef<int64_t> cuts) const {
    int64_t crossing = 0, largest = 0, start = 0;
    for (const auto &[value, activation] : activations)
      if (const auto *cut = llvm::upper_bound(cuts, activation.born); cut != cuts.end() && activation.isKeptAt(*cut))
        crossing += sizeOf(value);
    for (int64_t end : cuts)
      largest = std::max(largest, savedBefore[end] - savedBefore[std::exchange(start, end)]);
    return crossing + std::max(largest, savedBefore.back() - savedBefore[start]);
  }

  SmallVector<int64_t> chooseCuts() const {
    SmallVector<int64_t> best;
    for (int64_t budget = savedBefore.back(); budget > savedBefore.back() / 1024; budget = budget * 3 / 4)
      if (SmallVector<int64_t> cuts = cutsFor(budget); estimatePeak(cuts) < estimatePeak(best))
        best = cuts;
    return best;
  }

  /// The latest gradient that is live at a position of the backward pass.
  Value gradientAt(int64_t position) const {
    auto isLater = [&](Operation *user) { return positions.lookup(user) >= position; };
    for (Operation *op : llvm::reverse(ArrayRef(ops).slice(forwardCount, position - forwardCount)))
      for (Value result : op->getResults())
        if (gradients.contains(result) && llvm::any_of(result.getUsers(), isLater))
          return beforeViews(result);
    return {};
  }

  void repeatSegment(int64_t start, int64_t end, ArrayRef<mlir::OpOperand *> uses) {
    Operation *firstUser = uses.front()->getOwner();
    Value anchor = gradientAt(positions.lookup(firstUser));
    if (!anchor)
      return;

    SmallVector<Operation *> repeated;
    SmallVector<Value> kept;
    auto wanted = llvm::map_to_vector(uses, [](mlir::OpOperand *use) { return use->get(); });
    for (DenseSet<Value> seen; !wanted.empty();) {
      Value value = wanted.pop_back_val();
      auto found = activations.find(beforeViews(value));
      if (found == activations.end() || !seen.insert(value).second)
        continue;
      if (found->first == value && (found->second.born < start || found->second.isKeptAt(end))) {
        kept.push_back(value);
        continue;
      }
      repeated.push_back(value.getDefiningOp());
      llvm::append_range(wanted, value.getDefiningOp()->getOperands());
    }
    llvm::sort(repeated, [&](Operation *a, Operation *b) { return positions.lookup(a) < positions.lookup(b); });

    Builder b = Builder::before(firstUser);
    mlir::IRMapping copies;
    for (Value value : kept)
      copies.map(value, b.make<AfterOp>(value.getType(), value, anchor).getResult());
    for (Operation *op : ArrayRef(repeated.begin(), llvm::unique(repeated)))
      b.clone(*op, copies);
    for (mlir::OpOperand *use : uses)
      use->set(copies.lookup(use->get()));
  }

  std::vector<Operation *> ops;
  DenseMap<Operation *, int64_t> positions;
  /// The position of the write of the loss, which ends the forward pass.
  int64_t forwardCount = 0;
  DenseMap<Value, Activation> activations;
  DenseSet<Value> gradients;
  /// Elements of activations, for a cut before each position: those that cross it in the forward pass, and those that
  /// were made earlier and that the backward pass needs.
  std::vector<int64_t> live, savedBefore;
};

} // namespace

void recompute(ModuleOp module) {
  ModuleEditor editor(module);
  if (EntryOp entry = editor.entry(step::kGradientsEntry))
    Recomputation(entry, editor).run();
}

} // namespace hlx
