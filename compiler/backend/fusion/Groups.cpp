// Each node joins the last kernel that it reads from, if that is legal and pays:
//   map(root(x))       ->  an epilogue of the root
//   row(map(x))        ->  one row kernel, and likewise row(row(x))
//   row(x) x w         ->  a matmul that reduces its own rows first: norm + projection
// Afterwards, the steps of GroupGraph.h merge some of these groups.
#include "compiler/backend/fusion/GroupGraph.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {
namespace {

bool isMatvec(const Node *node) {
  return isa<MatmulOp>(node->op) && MatmulSize::of(cast<MatmulOp>(node->op)).isMatvec();
}

/// As a product's prologue, every workgroup would decode the weight again, in registers that the product needs.
bool decodesInline(const Node *node) { return llvm::any_of(node->inlined, llvm::IsaPred<DequantizeOp>); }

class Grouper {
public:
  Grouper(GroupGraph &graph, const BackendOptions &options) : graph(graph), options(options) {}

  void place(const Node &node) {
    int64_t level = graph.earliestLevel(node);
    Group *home = isa<UnzipOp>(node.op) ? graph.groupOf(node.inputs.front()) : nullptr;
    if (options.fuse != FuseMode::None && !node.isAssembled)
      for (const NodeInput &input : node.inputs) {
        Group *producer = graph.groupOf(input);
        if (!home && producer && producer->level == level - 1 && isLegal(node, *producer) && pays(node, *producer))
          home = producer;
      }
    if (!home) {
      home = &graph.groups.emplace_back(Group{node.domain});
    } else if (node.domain.root != KernelRoot::Map) {
      if (isMatmul(node.op))
        home->prologueNodes = home->nodes.size();
      home->domain = node.domain;
    }
    home->level = std::max(home->level, graph.earliestLevel(node, home));
    graph.add(node, *home);
    for (const NodeInput &input : node.inputs)
      if (Group *producer = graph.groupOf(input); producer && producer != home)
        producer->hasConsumers = true;
  }

private:
  bool isLegal(const Node &node, const Group &group) const {
    if (!fitOneKernel(group.nodes, &node))
      return false;
    // A group that others wait for cannot move to a later level: one of them may be what the node waits for.
    if (group.nodes.front()->isAssembled || (group.hasConsumers && graph.earliestLevel(node, &group) > group.level))
      return false;
    const Domain &own = node.domain, &host = group.domain;
    auto allInputs = [&](auto accepts) {
      return llvm::all_of(node.inputs,
                          [&](const NodeInput &input) { return graph.groupOf(input) != &group || accepts(input); });
    };
    auto inStep = [&](const NodeInput &input) {
      return input.divisor == NodeInput::kInStep && sizeOf(input.value) == own.size;
    };
    auto inStepOrPerRow = [&](const NodeInput &input) { return isInStepOrPerRow(input, host); };
    // Once a row's reductions are known, any of its elements can be computed, such as a rotation's partner.
    auto inSameRow = [&](const NodeInput &input) {
      return inStepOrPerRow(input) ||
             (input.span > 0 && host.length % input.span == 0 && sizeOf(input.value) == host.size);
    };

    if (own.root == KernelRoot::Matmul)
      return host.root == KernelRoot::Row && isa<MatmulOp>(node.op) &&
             !isInFragments(cast<MatmulOp>(node.op).getRhs()) &&
             llvm::none_of(group.nodes, std::mem_fn(&Node::isQuantize)) &&
             shapeOf(cast<MatmulOp>(node.op).getLhs()) == ArrayRef({host.outer, host.length}) &&
             allInputs([&](const NodeInput &input) {
               return input.divisor == NodeInput::kInStep && sizeOf(input.value) == host.size;
             });
    if (own.root == KernelRoot::Row)
      return host.root == KernelRoot::Map ? host.size == own.size && allInputs(inStep)
                                          : host == own && allInputs(inStepOrPerRow);
    if (own.root != KernelRoot::Map)
      return false;
    if (readsNothingNew(node, group))
      return own.size == host.size &&
             llvm::is_contained({KernelRoot::Map, KernelRoot::Row, KernelRoot::Matmul}, host.root);
    switch (host.root) {
    case KernelRoot::Row:
      return own.size == host.size ? allInputs(inSameRow) : own.size == host.outer && allInputs(inStep);
    case KernelRoot::Map:
    case KernelRoot::Column:
    case KernelRoot::Matmul:
    case KernelRoot::Scatter:
      return own.size == host.size &&
             allInputs([&](const NodeInput &input) { return inStep(input) && !isFromPrologue(input, group); });
    default:
      return false;
    }
  }

  /// Whether the node only waits for the group, which loads all that the node reads at the same indices anyway.
  bool readsNothingNew(const Node &node, const Group &group) const {
    return llvm::all_of(node.inputs, [&](const NodeInput &input) {
      if (graph.groupOf(input) == &group)
        return input.divisor == NodeInput::kAnchor;
      auto isSame = [&](const NodeInput &other) {
        return other.value == input.value && other.divisor == input.divisor;
      };
      return input.divisor == NodeInput::kInStep &&
             llvm::any_of(group.nodes, [&](const Node *other) { return llvm::any_of(other->inputs, isSame); });
    });
  }

  static bool isFromPrologue(const NodeInput &input, const Group &group) {
    return llvm::any_of(ArrayRef(group.nodes).take_front(group.prologueNodes),
                        [&](const Node *node) { return node->op == input.value.getDefiningOp(); });
  }

  bool pays(const Node &node, const Group &group) const {
    if (node.domain.root == KernelRoot::Matmul)
      return rowPrologueWins(node) && llvm::none_of(group.nodes, decodesInline);
    if (group.domain.root != KernelRoot::Matmul || llvm::any_of(group.nodes, isMatvec))
      return true;
    // A part of a split product would wait for the others, if it added them up.
    if (group.nodes.front()->op->hasAttr(kSplitAttribute))
      return false;
    // The row kernel that follows computes it for the same bytes, and keeps the matrix units' kernel short.
    bool feedsRows = isReadByRows(node);
    bool addsTraffic = llvm::any_of(node.inputs, [&](const NodeInput &input) {
      return graph.groupOf(input) == &group ? graph.readersOf(input.value).size() > 1
                                            : sizeOf(input.value) == node.domain.size;
    });
    if (feedsRows && addsTraffic)
      explainDeclined(node.op, options, "epilogue: it joins the row reduction that follows instead");
    return !(feedsRows && addsTraffic);
  }

  /// Whether a row kernel reads the node, or what is computed from it element by element.
  bool isReadByRows(const Node &node, int steps = 2) const {
    return llvm::any_of(graph.readersOf(node.op->getResult(0)), [&](const Node *reader) {
      return reader->domain.root == KernelRoot::Row ||
             (steps > 1 && reader->domain == node.domain && isReadByRows(*reader, steps - 1));
    });
  }

  /// Every tile across the output repeats the row kernel.
  bool rowPrologueWins(const Node &node) const {
    const DeviceProfile &profile = *options.profile;
    MatmulSize size = MatmulSize::of(cast<ProductOpInterface>(node.op));
    if (options.fuse == FuseMode::All || size.isMatvec())
      return true;
    MatmulTile tile = chooseTile(options, size, MatmulOperands::Reduced).tile;
    int64_t tilesAcross = ceilDiv(size.n, tile.n);
    // A longer prologue takes more time than the dispatch that it saves.
    bool isQuick = prologueLength(profile, tile, size) <=
                   takeOverride(node.op, options, "row_prologue_elements", profile.prologueElements);
    bool wins = isQuick || (tilesAcross == 1 && size.k <= profile.longestPrologueRow);
    if (!wins)
      explainDeclined(node.op, options,
                      "norm + projection: " + llvm::Twine(tilesAcross) + " tiles across would each reduce " +
                          llvm::Twine(size.m) + " rows of " + llvm::Twine(size.k) + " again");
    return wins;
  }

  GroupGraph &graph;
  const BackendOptions &options;
};

} // namespace

std::vector<Group> groupNodes(const std::deque<Node> &nodes, const BackendOptions &options) {
  GroupGraph graph(nodes);
  for (const Node &node : nodes)
    Grouper(graph, options).place(node);
  if (options.fuse != FuseMode::None) {
    joinRoundingOfHeads(graph, options);
    joinColumnSums(graph, options);
    batchSiblings(graph, options);
  }
  std::vector<Group> groups;
  for (Group &group : graph.groups)
    if (!group.nodes.empty())
      groups.push_back(std::move(group));
  // Within a level, what only writes buffers goes last, so that it can overwrite what the others read.
  llvm::stable_sort(groups, [](const Group &a, const Group &b) {
    return std::pair(a.level, !a.hasConsumers) < std::pair(b.level, !b.hasConsumers);
  });
  return groups;
}

} // namespace hlx
