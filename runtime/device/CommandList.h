#pragma once

#include "runtime/device/Device.h"

namespace hlx {

/// Commands that are recorded once, in one or more submissions, and replayed.
///
/// Every list ends with a barrier against all later work and against the host, so none needs one at its start.
class CommandList {
public:
  static Result<std::unique_ptr<CommandList>> create(Device &device);
  explicit CommandList(Device &device) : device(device) {}
  /// Waits for the last run.
  ~CommandList();

  void copy(const Buffer &source, const Buffer &target, VkBufferCopy region);
  void fill(const Buffer &target, uint64_t offset, uint64_t bytes, uint32_t word);
  /// The workgroups are numbered from `base`, which needs a pipeline that `runsInPieces` unless it is zero.
  void dispatch(VkPipeline pipeline, VkPipelineLayout layout, std::span<const VkDeviceAddress> pushConstants,
                std::array<uint32_t, 3> grid, std::array<uint32_t, 3> base = {});
  void resetTimestamps(VkQueryPool pool, uint32_t count);
  /// Notes the time at which all earlier commands are done.
  void timestamp(VkQueryPool pool, uint32_t index);

  /// Makes later dispatches wait for earlier ones.
  void computeBarrier();
  /// Makes later dispatches and copies wait for earlier ones.
  void fullBarrier();
  /// Makes earlier copies visible to the host, and holds up no dispatch.
  void hostBarrier();
  /// Ends the current submission, without a barrier.
  void cut();
  Status finish();
  /// Waits for the last run, and forgets all commands.
  Status reset();

  size_t submissionCount() const { return submissions.size(); }
  Status submit();
  Status wait() { return submissions.empty() ? Status() : waitFor(submissions.size() - 1); }
  Status waitFor(size_t submission);

private:
  struct Submission {
    VkCommandBuffer commands;
    Ticket ticket = 0;
  };

  /// Begins a submission if none is open.
  template <typename Function, typename... Arguments>
  void record(Function function, Arguments... arguments);
  void barrier(VkPipelineStageFlags before, VkAccessFlags written, VkPipelineStageFlags after, VkAccessFlags used);

  Device &device;
  Owned<VkCommandPool> pool;
  std::vector<Submission> submissions;
  std::vector<VkCommandBuffer> spare;
  bool isOpen = false;
  VkPipeline boundPipeline = VK_NULL_HANDLE;
  /// The first error in recording, which finish() reports.
  VkResult error = VK_SUCCESS;
};

} // namespace hlx
