// Rounding to 8 bits needs the peak of a whole row. A kernel that makes whole rows takes it as any other reduction, in
// Groups.cpp. These kernels make a row a head at a time:
//
//   quantize_rows(row(x))         ->  one row kernel, which reduces each head on the way
//   quantize_rows(attention(x))   ->  attention, in which the last head to finish some rows rounds them
//
// The rows may also be a concatenation of such results, as the gradients of query, key and value are.
#include "compiler/backend/codegen/Index.h"
#include "compiler/backend/fusion/GroupGraph.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

/// For a group that only rounds rows as they lie in memory: the one that writes them. If that is a concatenation, each
/// part has a piece of each row.
Group *makerOfRoundedRows(const GroupGraph &graph, const Group &rounding) {
  if (rounding.nodes.size() != 1 || !rounding.nodes.front()->isQuantize())
    return nullptr;
  ArrayRef<NodeInput> inputs = rounding.nodes.front()->inputs;
  if (inputs.size() != 1 || inputs.front().divisor != NodeInput::kInStep)
    return nullptr;
  auto concat = inputs.front().value.getDefiningOp<ConcatOp>();
  bool keepsRows = !concat || product(shapeOf(concat).take_front(concat.getAxis())) == rounding.domain.outer;
  return keepsRows ? graph.groupOf(inputs.front()) : nullptr;
}

/// Whether the group is a row kernel of heads, each of which neighbouring threads of a longer row's kernel can share.
bool reducesHeads(const Group &group) {
  // A cross-entropy reads the logit of its label, which is not the thread's own.
  auto needsOwnRows = [](const Node *node) { return isa<QuantizeRowsOp, CrossEntropyOp>(node->op); };
  int64_t head = group.domain.length;
  return group.domain.root == KernelRoot::Row && llvm::isPowerOf2_64(head) && head >= kLanes &&
         head <= kLongestReducedHead && llvm::none_of(group.nodes, needsOwnRows);
}

bool isReadOnlyWithin(const GroupGraph &graph, const Group &group, ArrayRef<Group *> readers) {
  for (const Node *node : group.nodes)
    for (Value result : node->op->getResults())
      if (isWritten(result) || !llvm::all_of(graph.readersOf(result), [&](const Node *reader) {
            return llvm::is_contained(readers, graph.groupOf(*reader));
          }))
        return false;
  return true;
}

/// The row kernels that write parts of the concatenation. Empty unless each can run where its part is read.
SmallVector<Group *> headKernelsOfParts(const GroupGraph &graph, Group &concatenation, int64_t rows) {
  const Node &node = *concatenation.nodes.front();
  SmallVector<Group *> kernels;
  for (const NodeInput &part : node.inputs) {
    Group *maker = graph.groupOf(part);
    if (!reducesHeads(*maker))
      continue;
    const Domain &heads = maker->domain;
    auto isWholeHeads = [&](const NodeInput &any) { return sizeOf(any.value) / rows % heads.length == 0; };
    if (sizeOf(part.value) != heads.size || !llvm::all_of(node.inputs, isWholeHeads) ||
        (!kernels.empty() && kernels.front()->domain.length != heads.length) ||
        !isReadOnlyWithin(graph, *maker, {maker, &concatenation}))
      return {};
    if (!llvm::is_contained(kernels, maker))
      kernels.push_back(maker);
  }
  return kernels;
}

/// The rounding moves up to the level of the `maker` of its rows, so no reader of that has to wait longer.
void mergeIntoRounding(GroupGraph &graph, Group &maker, ArrayRef<Group *> earlier, Group &rounding) {
  SmallVector<const Node *> nodes = maker.nodes;
  for (const Group *group : earlier)
    nodes.append(group->nodes);
  if (!fitOneKernel(nodes, rounding.nodes))
    return;
  rounding.level = maker.level;
  graph.merge(maker, rounding);
  for (Group *group : earlier)
    graph.merge(*group, rounding);
}

/// Whether the group is attention on matrix units that rounds nothing yet, and has a row of heads for each row that is
/// rounded.
bool attendsToRows(const Group &group, const Domain &rows, const BackendOptions &options) {
  auto attention = dyn_cast<AttentionOpInterface>(group.nodes.front()->op);
  if (!attention || llvm::any_of(group.nodes, std::mem_fn(&Node::isQuantize)))
    return false;
  AttentionSize size = AttentionSize::of(attention);
  return !size.isDecoding() && size.fitsMatrixUnits(options.target) && size.batch * size.queries == rows.outer &&
         (isa<AttentionOp>(attention) || size.keys == size.queries);
}

/// The `maker` may be attention, or a concatenation of its results.
void joinAttention(GroupGraph &graph, Group &maker, Group &rounding, const BackendOptions &options) {
  const Node &made = *maker.nodes.front();
  Group *host = made.isAssembled ? graph.groupOf(made.inputs.front()) : &maker;
  auto isRowOfHeads = [&](const NodeInput &input) {
    return input.value.getDefiningOp() == host->nodes.front()->op &&
           input.value != cast<AttentionOpInterface>(input.value.getDefiningOp()).getLogSum();
  };
  if (!attendsToRows(*host, rounding.domain, options) ||
      !llvm::all_of((made.isAssembled ? made : *rounding.nodes.front()).inputs, isRowOfHeads))
    return;
  // The GPU waits for the few workgroups that finish last, which takes longer than a kernel of its own.
  if (options.fuse != FuseMode::All)
    return explainDeclined(rounding.nodes.front()->op, options,
                           "attention + rounding: one workgroup would round the rows of all heads");
  if (made.isAssembled)
    host->repeated = &made;
  graph.merge(rounding, *host);
}

} // namespace

void joinRoundingOfHeads(GroupGraph &graph, const BackendOptions &options) {
  for (Group &rounding : graph.groups) {
    Group *maker = makerOfRoundedRows(graph, rounding);
    if (!maker)
      continue;
    const Domain &rows = rounding.domain;
    SmallVector<Group *> headKernels;
    if (maker->nodes.front()->isAssembled)
      headKernels = headKernelsOfParts(graph, *maker, rows.outer);
    if (!headKernels.empty() ||
        (reducesHeads(*maker) && maker->domain.size == rows.size && rows.length % maker->domain.length == 0))
      mergeIntoRounding(graph, *maker, headKernels, rounding);
    else
      joinAttention(graph, *maker, rounding, options);
  }
}

} // namespace hlx
