#include "runtime/device/CommandList.h"

namespace hlx {
namespace {

constexpr VkPipelineStageFlags kWork = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kAccesses = kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

} // namespace

Result<std::unique_ptr<CommandList>> CommandList::create(Device &device) {
  auto list = std::make_unique<CommandList>(device);
  VkCommandPoolCreateInfo info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, device.queueFamily.index};
  HLX_ASSIGN(list->pool,
             device.create(device.vk.CreateCommandPool, device.vk.DestroyCommandPool, info, "record commands"));
  return list;
}

CommandList::~CommandList() {
  // Not only the last: a submit may have failed half way.
  for (size_t index = submissions.size(); index--;)
    (void)waitFor(index);
}

template <typename Function, typename... Arguments>
void CommandList::record(Function function, Arguments... arguments) {
  if (!isOpen && !error && spare.empty()) {
    VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, *pool,
                                     VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    error = device.vk.AllocateCommandBuffers(device.handle, &info, &spare.emplace_back());
  }
  if (!isOpen && !error) {
    submissions.push_back({spare.back()});
    spare.pop_back();
    VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    error = device.vk.BeginCommandBuffer(submissions.back().commands, &info);
    isOpen = true;
  }
  if (!error)
    function(submissions.back().commands, arguments...);
}

void CommandList::copy(const Buffer &source, const Buffer &target, VkBufferCopy region) {
  record(device.vk.CmdCopyBuffer, *source.handle, *target.handle, 1, &region);
}

void CommandList::fill(const Buffer &target, uint64_t offset, uint64_t bytes, uint32_t word) {
  // Some drivers keep the size in 32 bits.
  constexpr uint64_t kPiece = 1 << 30;
  for (uint64_t done = 0; done < bytes; done += kPiece)
    record(device.vk.CmdFillBuffer, *target.handle, offset + done, std::min(kPiece, bytes - done), word);
}

void CommandList::dispatch(VkPipeline pipeline, VkPipelineLayout layout, std::span<const VkDeviceAddress> pushConstants,
                           std::array<uint32_t, 3> grid, std::array<uint32_t, 3> base) {
  if (std::exchange(boundPipeline, pipeline) != pipeline)
    record(device.vk.CmdBindPipeline, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  record(device.vk.CmdPushConstants, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushConstants.size_bytes(),
         pushConstants.data());
  if (base == std::array<uint32_t, 3>{})
    record(device.vk.CmdDispatch, grid[0], grid[1], grid[2]);
  else
    record(device.vk.CmdDispatchBase, base[0], base[1], base[2], grid[0], grid[1], grid[2]);
}

void CommandList::resetTimestamps(VkQueryPool queries, uint32_t count) {
  record(device.vk.CmdResetQueryPool, queries, 0, count);
}

void CommandList::timestamp(VkQueryPool queries, uint32_t index) {
  record(device.vk.CmdWriteTimestamp, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, index);
}

void CommandList::barrier(VkPipelineStageFlags before, VkAccessFlags written, VkPipelineStageFlags after,
                          VkAccessFlags used) {
  VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
  record(device.vk.CmdPipelineBarrier, before, after, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void CommandList::computeBarrier() {
  barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

void CommandList::fullBarrier() { barrier(kWork, kWrites, kWork, kAccesses); }

void CommandList::hostBarrier() {
  barrier(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT, VK_PIPELINE_STAGE_HOST_BIT,
          VK_ACCESS_HOST_READ_BIT);
}

void CommandList::cut() {
  if (std::exchange(isOpen, false) && !error)
    error = device.vk.EndCommandBuffer(submissions.back().commands);
  boundPipeline = VK_NULL_HANDLE;
}

Status CommandList::finish() {
  barrier(kWork, kWrites, kWork | VK_PIPELINE_STAGE_HOST_BIT, kAccesses | VK_ACCESS_HOST_READ_BIT);
  cut();
  return check(error, "record commands");
}

Status CommandList::reset() {
  HLX_TRY(wait());
  for (const Submission &submission : submissions)
    spare.push_back(submission.commands);
  submissions.clear();
  return check(device.vk.ResetCommandPool(device.handle, *pool, 0), "record commands");
}

Status CommandList::submit() {
  for (Submission &submission : submissions) {
    HLX_ASSIGN(submission.ticket, device.submit(submission.commands));
  }
  return {};
}

Status CommandList::waitFor(size_t submission) {
  if (submissions[submission].ticket)
    HLX_TRY(device.wait(submissions[submission].ticket));
  submissions[submission].ticket = 0;
  return {};
}

} // namespace hlx
