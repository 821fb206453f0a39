// What a session, its steps and its gradient buckets hold. Only the executor's sources include this.
#pragma once

#include "runtime/executor/Kernels.h"
#include "runtime/executor/Session.h"

#include <set>

namespace hlx {

struct Session::State {
  // Members are destroyed from the last, so commands end before their resources do.
  std::shared_ptr<const PlanFile> plan;
  std::shared_ptr<Device> device;
  DebugOptions debug;
  uint64_t seed = 0;
  Selection selection;
  std::vector<const plan::Entry *> entries;
  Footprint footprint;
  Tiers tiers;
  /// The tensors that are on the device.
  std::unordered_map<const plan::Tensor *, const plan::Placement *> placements;
  /// The values that were set for frozen weights, and for tensors that are not on the device.
  std::unordered_map<const plan::Tensor *, HostTensor> hostValues;
  Kernels kernels;
  std::unique_ptr<Memory> memory;
  /// The entries that run() and `prepare` have recorded.
  std::map<const plan::Entry *, std::unique_ptr<CommandList>> recordedEntries;
  bool needsPrepare = false;
  /// The preparation that reads each frozen weight, if one does, and those whose weights have changed.
  std::unordered_map<const plan::Tensor *, const plan::Entry *> preparations;
  std::set<const plan::Entry *> stalePreparations;

  BaseModel baseModel() const { return {*plan, hostValues, seed}; }
  Result<const plan::Entry *> findEntry(std::string_view name) const;
  /// Null if the tensor is not on the device.
  const plan::Placement *placementOf(const plan::Tensor &tensor) const;

  Status set(const plan::Tensor &tensor, const HostTensor &value);
  Status upload(const plan::Tensor &tensor, const HostTensor &value);
  /// Gives each stale preparation its weights, and runs it.
  Status prepareWeights();
  Result<HostTensor> get(const plan::Tensor &tensor);
  Status run(const plan::Entry &entry);
  /// Completes pending writes, and runs `prepare` if a weight has changed.
  Status settle();
};

struct GradientBuckets::State {
  struct Bucket {
    ArenaRange range;
    /// The position in `gradients` of the last dispatch that writes it.
    uint32_t finishedBy = 0;
    Buffer host;
  };

  std::shared_ptr<Session::State> session;
  std::vector<Bucket> buckets;
};

struct Step::State {
  /// A tensor's place in a staging buffer.
  struct Staged {
    const plan::Tensor *tensor;
    ElementType type;
    std::span<std::byte> bytes;
  };

  std::shared_ptr<Session::State> session;
  /// Keeps the gradient buckets alive.
  StepOptions options;
  Buffer inputStaging, outputStaging;
  std::vector<Staged> inputs, outputs;
  /// The submission that ends with each bucket on the host.
  std::vector<size_t> bucketSubmissions;
  std::vector<DispatchTime> timedDispatches;
  Owned<VkQueryPool> timestamps;
  std::unique_ptr<CommandList> commands;
};

} // namespace hlx
