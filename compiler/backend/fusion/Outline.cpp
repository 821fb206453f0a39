// Fusion's last step: each group becomes an `hlx.kernel` whose region is a copy of its ops.
#include "compiler/backend/fusion/Fusion.h"
#include "compiler/backend/fusion/Groups.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/ir/Builder.h"

#include "mlir/IR/IRMapping.h"
#include "runtime/support/Status.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

/// The name of an op that is worth mentioning in a kernel's title, or nothing.
std::string headline(Operation *op) {
  if (isActivation(op))
    return stringifyEnum(cast<UnaryOp>(op).getKind()).str();
  if (auto norm = dyn_cast<NormOp>(op))
    return (stringifyEnum(norm.getKind()) + "_norm").str();
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return ((reduce.getKernelRoot() == KernelRoot::Row ? "row_" : "column_") + stringifyEnum(reduce.getKind())).str();
  if (auto fused = dyn_cast<FusedMatmulOp>(op))
    return joined(fused.isInt8() ? "int8_matmul" : "matmul", fused.getThinLhs() ? "+thin" : "");
  if (isRoot(op) || isa<GatherOp, DequantizeOp>(op))
    return op->getName().stripDialect().str();
  return "";
}

/// Such as `layer_norm+matmul+gelu`.
std::string titleOf(ArrayRef<Operation *> ops) {
  SmallVector<std::string> words;
  for (Operation *op : ops)
    if (std::string word = headline(op); !word.empty() && !llvm::is_contained(words, word))
      words.push_back(word);
  return words.empty() ? "elementwise" : llvm::join(words, "+");
}

class Outliner {
public:
  Outliner(EntryOp entry, ArrayRef<Group> groups) : entry(entry), builder(entry), groups(groups) {}

  void run() {
    SmallVector<Operation *> oldOps(llvm::make_pointer_range(*entry.getBody()));
    for (auto [position, op] : llvm::enumerate(oldOps))
      positions[op] = position;
    findStoredValues();
    for (const Group &group : groups) {
      if (group.nodes.front()->isAssembled)
        copyOutside(group.nodes.front()->op);
      else
        outline(group);
    }
    for (Operation *op : oldOps)
      if (isa<WriteOp>(op))
        copyOutside(op);
    for (Operation *op : llvm::reverse(oldOps))
      op->erase();
  }

private:
  void findStoredValues() {
    for (WriteOp write : entry.getOps<WriteOp>())
      stored.insert(beforeReshapes(write.getValue()));
    for (const Group &group : groups)
      for (const Node *node : group.nodes)
        for (const NodeInput &input : node->inputs)
          if (llvm::none_of(group.nodes, [&](const Node *other) { return other->op == input.value.getDefiningOp(); }))
            stored.insert(input.value);
  }

  Value valueOutside(Value old) {
    if (!outside.contains(old))
      copyOutside(old.getDefiningOp());
    return outside.lookup(old);
  }

  void copyOutside(Operation *op) {
    for (Value operand : op->getOperands())
      valueOutside(operand);
    builder.clone(*op, outside);
  }

  void outline(const Group &group) {
    llvm::SetVector<Operation *> members;
    SmallVector<Value> results;
    llvm::SetVector<Location> locations;
    for (const Node *node : group.nodes) {
      members.insert(node->op);
      members.insert(node->inlined.begin(), node->inlined.end());
      locations.insert(node->op->getLoc());
      // These kernels have no way to leave a result out.
      bool storesAll = isAttention(node->op) || isa<TopKOp, QuantizeColumnsOp>(node->op);
      for (Value result : node->op->getResults())
        if (storesAll || stored.contains(result))
          results.push_back(result);
    }
    if (group.repeated) {
      members.insert(group.repeated->op);
      members.insert_range(group.repeated->inlined);
    }
    SmallVector<Operation *> ops = members.takeVector();
    llvm::sort(ops, [&](Operation *a, Operation *b) { return positions[a] < positions[b]; });

    llvm::SetVector<Value> inputs;
    DenseSet<Operation *> inside(ops.begin(), ops.end());
    for (Operation *op : ops)
      for (Value operand : op->getOperands())
        if (!inside.contains(operand.getDefiningOp()))
          inputs.insert(operand);
    auto operands = llvm::map_to_vector(inputs, [&](Value input) { return valueOutside(input); });

    builder.location = builder.getFusedLoc(locations.getArrayRef());
    auto kernel = builder.make<KernelOp>(ValueRange(results).getTypes(), group.domain.root, titleOf(ops), operands);
    mlir::Block &body = kernel.getRegion().emplaceBlock();
    mlir::IRMapping mapping;
    for (Value input : inputs)
      mapping.map(input, body.addArgument(input.getType(), input.getLoc()));
    auto inner = mlir::OpBuilder::atBlockEnd(&body);
    for (Operation *op : ops)
      inner.clone(*op, mapping);
    inner.create<YieldOp>(builder.location,
                          llvm::map_to_vector(results, [&](Value result) { return mapping.lookup(result); }));
    outside.map(results, kernel.getResults());
  }

  EntryOp entry;
  Builder builder;
  ArrayRef<Group> groups;
  DenseMap<Operation *, size_t> positions;
  DenseSet<Value> stored;
  mlir::IRMapping outside;
};

} // namespace

void outlineKernels(EntryOp entry, ArrayRef<Group> groups) { Outliner(entry, groups).run(); }

void fuse(ModuleOp module, const BackendOptions &options) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    eraseDeadOps(entry);
    if (options.fuse != FuseMode::None) {
      repeatNormsForMatvecs(entry);
      deferCacheInserts(entry);
    }
    std::deque<Node> nodes = findNodes(entry, options);
    outlineKernels(entry, groupNodes(nodes, options));
  }
}

} // namespace hlx
