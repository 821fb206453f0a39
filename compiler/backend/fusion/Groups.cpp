// Each node joins the last kernel that it reads from, if that is legal and pays:
//   map(root(x))       ->  an epilogue of the root
//   row(map(x))        ->  one row kernel, and likewise row(row(x))
//   row(x) x w         ->  a matmul that reduces its own rows first: norm + projection
// Afterwards, column sums join the row kernels that hold their terms, and independent kernels of one shape are batched.
#include "compiler/backend/fusion/Groups.h"

#include "compiler/backend/fusion/ColumnSums.h"
#include "compiler/backend/fusion/ShaderLimits.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

#include <map>

namespace hlx {
namespace {

/// Larger batches need more registers, and more addresses than push constants hold.
constexpr size_t kMaxBatchedNodes = 8;

size_t totalCodeOf(const Node &node) {
  size_t size = 0;
  for (Operation *op : node.inlined)
    size += codeSizeOf(op);
  return size;
}

size_t totalCodeOf(const Group &group) {
  size_t size = 0;
  for (const Node *node : group.nodes)
    size += totalCodeOf(*node);
  return size;
}

bool isQuantize(const Node *node) { return isa<QuantizeRowsOp>(node->op); }

bool isColumnSum(const Node *node) { return node->domain.root == KernelRoot::Column; }

/// Whether a row kernel that makes the input has it where it is read: element by element, or one for each row.
bool isInStepOrPerRow(const NodeInput &input, const Domain &rows) {
  return (input.divisor == NodeInput::kInStep && sizeOf(input.value) == rows.size) ||
         (input.divisor == rows.length && sizeOf(input.value) == rows.outer);
}

bool isMatvec(const Node *node) {
  return isa<MatmulOp>(node->op) && MatmulSize::of(cast<MatmulOp>(node->op)).isMatvec();
}

/// As a product's prologue, every workgroup would decode the weight again, in registers that the product needs.
bool decodesInline(const Node *node) { return llvm::any_of(node->inlined, llvm::IsaPred<DequantizeOp>); }

class Grouper {
public:
  Grouper(const std::deque<Node> &nodes, const BackendOptions &options) : nodes(nodes), options(options) {
    for (const Node &node : nodes)
      for (const NodeInput &input : node.inputs)
        if (readers[input.value].empty() || readers[input.value].back() != &node)
          readers[input.value].push_back(&node);
  }

  std::vector<Group> run() {
    for (const Node &node : nodes)
      place(node);
    if (options.fuse != FuseMode::None) {
      joinColumnSums();
      batchSiblings();
    }
    std::vector<Group> result;
    for (Group &group : groups)
      if (!group.nodes.empty())
        result.push_back(std::move(group));
    // Within a level, what only writes buffers goes last, so that it can overwrite what the others read.
    llvm::stable_sort(result, [](const Group &a, const Group &b) {
      return std::pair(a.level, !a.hasConsumers) < std::pair(b.level, !b.hasConsumers);
    });
    return result;
  }

private:
  Group *groupOf(const NodeInput &input) const { return owners.lookup(input.value.getDefiningOp()); }

  /// The earliest level at which the node can run, leaving aside what it reads from `except`.
  int64_t earliestLevel(const Node &node, const Group *except) const {
    int64_t level = 0;
    for (const NodeInput &input : node.inputs)
      if (const Group *producer = groupOf(input); producer && producer != except)
        level = std::max(level, producer->level + 1);
    return level;
  }

  void place(const Node &node) {
    int64_t level = earliestLevel(node, nullptr);
    Group *home = isa<UnzipOp>(node.op) ? groupOf(node.inputs.front()) : nullptr;
    if (options.fuse != FuseMode::None && !node.isAssembled)
      for (const NodeInput &input : node.inputs) {
        Group *producer = groupOf(input);
        if (!home && producer && producer->level == level - 1 && isLegal(node, *producer) && pays(node, *producer))
          home = producer;
      }
    if (!home) {
      home = &groups.emplace_back(Group{node.domain});
    } else if (node.domain.root != KernelRoot::Map) {
      if (isMatmul(node.op))
        home->prologueNodes = home->nodes.size();
      home->domain = node.domain;
    }
    home->level = std::max(home->level, earliestLevel(node, home));
    home->nodes.push_back(&node);
    owners[node.op] = home;
    for (const NodeInput &input : node.inputs)
      if (Group *producer = groupOf(input); producer && producer != home)
        producer->hasConsumers = true;
  }

  bool hasRoomFor(const Node &node, const Group &group) const {
    return group.nodes.size() < kMaxKernelNodes && totalCodeOf(group) + totalCodeOf(node) <= kMaxKernelCode &&
           outsideInputs(group).size() + node.inputs.size() <= kMaxKernelInputs;
  }

  bool isLegal(const Node &node, const Group &group) const {
    if (!hasRoomFor(node, group))
      return false;
    // A group that others wait for cannot move to a later level: one of them may be what the node waits for.
    if (group.nodes.front()->isAssembled || (group.hasConsumers && earliestLevel(node, &group) > group.level))
      return false;
    const Domain &own = node.domain, &host = group.domain;
    auto allInputs = [&](auto accepts) {
      return llvm::all_of(node.inputs,
                          [&](const NodeInput &input) { return groupOf(input) != &group || accepts(input); });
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
             !isInFragments(cast<MatmulOp>(node.op).getRhs()) && llvm::none_of(group.nodes, isQuantize) &&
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
      if (groupOf(input) == &group)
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
    bool feedsRows = llvm::any_of(readers.lookup(node.op->getResult(0)),
                                  [](const Node *reader) { return reader->domain.root == KernelRoot::Row; });
    bool addsTraffic = llvm::any_of(node.inputs, [&](const NodeInput &input) {
      return groupOf(input) == &group ? readers.lookup(input.value).size() > 1
                                      : sizeOf(input.value) == node.domain.size;
    });
    if (feedsRows && addsTraffic)
      explainDeclined(node.op, options, "epilogue: it joins the row reduction that follows instead");
    return !(feedsRows && addsTraffic);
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

  DenseSet<Value> outsideInputs(const Group &group) const {
    DenseSet<Value> values;
    for (const Node *node : group.nodes)
      for (const NodeInput &input : node->inputs)
        if (groupOf(input) != &group)
          values.insert(input.value);
    return values;
  }

  int64_t inputBytes(const Group &group) const {
    int64_t bytes = 0;
    for (Value value : outsideInputs(group))
      bytes += bytesOf(value);
    return bytes;
  }

  void merge(Group &group, Group &host) {
    for (const Node *node : group.nodes)
      owners[node->op] = &host;
    host.nodes.append(group.nodes);
    host.hasConsumers |= group.hasConsumers;
    group.nodes.clear();
  }

  void joinColumnSums() {
    for (Group &group : groups) {
      const Domain &domain = group.domain;
      if (domain.root != KernelRoot::Column || group.nodes.size() != 1 ||
          !suitsRowKernel({domain.outer, domain.length, domain.inner}, options))
        continue;
      auto sum = cast<ReduceOp>(group.nodes.front()->op);
      if (sum.getKind() != ReduceKind::Sum || !isFloat(sum))
        continue;
      if (Group *host = findRowKernelFor(group))
        merge(group, *host);
    }
  }

  /// One that makes or reads a whole tensor of the sum's terms.
  Group *findRowKernelFor(const Group &group) const {
    const Node &sum = *group.nodes.front();
    for (const NodeInput &input : sum.inputs) {
      if (sizeOf(input.value) != sum.domain.size * sum.domain.length)
        continue;
      SmallVector<Group *> holders{groupOf(input)};
      for (const Node *reader : readers.lookup(input.value))
        holders.push_back(owners.lookup(reader->op));
      for (Group *host : holders)
        if (host && host->level <= group.level && takesColumnSum(*host, sum))
          return host;
    }
    return nullptr;
  }

  bool takesColumnSum(const Group &host, const Node &sum) const {
    const Domain &rows = host.domain;
    auto isAtHand = [&](const NodeInput &input) { return groupOf(input) != &host || isInStepOrPerRow(input, rows); };
    auto sums = llvm::to_vector(llvm::make_filter_range(host.nodes, isColumnSum));
    return rows.root == KernelRoot::Row && rows.length == sum.domain.inner &&
           rows.outer == sum.domain.outer * sum.domain.length && earliestLevel(sum, &host) <= host.level &&
           sums.size() < kMaxColumnSumsOfRowKernel && (sums.empty() || sums.front()->domain == sum.domain) &&
           hasRoomFor(sum, host) && llvm::all_of(sum.inputs, isAtHand);
  }

  /// Groups of one level are independent. Batching saves a dispatch, and a second read of what they share.
  void batchSiblings() {
    std::map<std::tuple<int64_t, KernelRoot, int64_t, int64_t, int64_t>, SmallVector<Group *>> hosts;
    for (Group &group : groups) {
      const Domain &domain = group.domain;
      if (!llvm::is_contained({KernelRoot::Map, KernelRoot::Row, KernelRoot::Column}, domain.root) ||
          group.nodes.empty() || group.nodes.front()->isAssembled ||
          (domain.root == KernelRoot::Row && llvm::any_of(group.nodes, isColumnSum)))
        continue;
      // All decoded or rounded weights are on the first level until the schedule delays each to just before its
      // product.
      if (decodesWeight(group.nodes.front()->op) || isQuantize(group.nodes.front()))
        continue;
      auto &candidates = hosts[{group.level, domain.root, domain.size, domain.length, domain.inner}];
      DenseSet<Value> inputs = outsideInputs(group);
      auto suits = [&](const Group *host) {
        DenseSet<Value> hostInputs = outsideInputs(*host);
        bool sharesInput = llvm::any_of(hostInputs, [&](Value value) {
          return inputs.contains(value) && sizeOf(value) >= domain.outer * domain.length * domain.inner &&
                 sizeOf(value) >= domain.size;
        });
        bool isSmall = inputBytes(*host) + inputBytes(group) + 8 * domain.size <= options.profile->bytesPerDispatch / 2;
        return host->nodes.size() + group.nodes.size() <= kMaxBatchedNodes &&
               totalCodeOf(*host) + totalCodeOf(group) <= kMaxKernelCode &&
               hostInputs.size() + inputs.size() <= kMaxKernelInputs && (sharesInput || isSmall);
      };
      constexpr size_t kLookBack = 8;
      ArrayRef<Group *> recent = ArrayRef(candidates).take_back(kLookBack);
      const auto *found = llvm::find_if(recent, suits);
      if (found == recent.end()) {
        candidates.push_back(&group);
        continue;
      }
      merge(group, **found);
    }
  }

  const std::deque<Node> &nodes;
  const BackendOptions &options;
  std::deque<Group> groups;
  DenseMap<Operation *, Group *> owners;
  DenseMap<Value, SmallVector<const Node *, 2>> readers;
};

} // namespace

std::vector<Group> groupNodes(const std::deque<Node> &nodes, const BackendOptions &options) {
  return Grouper(nodes, options).run();
}

} // namespace hlx
