// Groups of one level are independent. Batching saves a dispatch, and a second read of what they share.
#include "compiler/backend/fusion/GroupGraph.h"
#include "compiler/backend/target/DeviceProfile.h"
#include "compiler/backend/target/GraphQueries.h"

#include <map>

namespace hlx {
namespace {

/// Larger batches need more registers, and more addresses than push constants hold.
constexpr size_t kMaxBatchedNodes = 8;

bool canBeBatched(const Group &group) {
  KernelRoot root = group.domain.root;
  if (!llvm::is_contained({KernelRoot::Map, KernelRoot::Row, KernelRoot::Column}, root) || group.nodes.empty() ||
      group.nodes.front()->isAssembled ||
      (root == KernelRoot::Row && llvm::any_of(group.nodes, std::mem_fn(&Node::isColumnSum))))
    return false;
  // All decoded or rounded weights are on the first level until the schedule delays each to just before its product.
  return !decodesWeight(group.nodes.front()->op) && !group.nodes.front()->isQuantize();
}

int64_t totalBytesOf(const DenseSet<Value> &values) {
  int64_t bytes = 0;
  for (Value value : values)
    bytes += bytesOf(value);
  return bytes;
}

bool batchingPays(const GroupGraph &graph, const Group &group, const Group &host, const DeviceProfile &profile) {
  const Domain &domain = group.domain;
  DenseSet<Value> inputs = graph.outsideInputs(group), hostInputs = graph.outsideInputs(host);
  bool sharesInput = llvm::any_of(hostInputs, [&](Value value) {
    return inputs.contains(value) && sizeOf(value) >= domain.outer * domain.length * domain.inner &&
           sizeOf(value) >= domain.size;
  });
  bool isSmall = totalBytesOf(hostInputs) + totalBytesOf(inputs) + 8 * domain.size <= profile.bytesPerDispatch / 2;
  return host.nodes.size() + group.nodes.size() <= kMaxBatchedNodes && (sharesInput || isSmall);
}

} // namespace

void batchSiblings(GroupGraph &graph, const BackendOptions &options) {
  constexpr size_t kLookBack = 8;
  std::map<std::tuple<int64_t, KernelRoot, int64_t, int64_t, int64_t>, SmallVector<Group *>> hosts;
  for (Group &group : llvm::make_filter_range(graph.groups, canBeBatched)) {
    const Domain &domain = group.domain;
    auto &candidates = hosts[{group.level, domain.root, domain.size, domain.length, domain.inner}];
    ArrayRef<Group *> recent = ArrayRef(candidates).take_back(kLookBack);
    const auto *found = llvm::find_if(recent, [&](const Group *host) {
      return batchingPays(graph, group, *host, *options.profile) && fitOneKernel(host->nodes, group.nodes);
    });
    if (found == recent.end())
      candidates.push_back(&group);
    else
      graph.merge(group, **found);
  }
}

} // namespace hlx
