// The Vulkan loader and instance. The loader is opened at run time, so that its absence gets a helpful message.
#pragma once

#include "runtime/support/Status.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <vector>

// clang-format off
#define HLX_INSTANCE_FUNCTIONS(F) \
  F(CreateDevice) F(EnumerateDeviceExtensionProperties) F(EnumeratePhysicalDevices) F(GetDeviceProcAddr) \
  F(GetPhysicalDeviceFeatures2) F(GetPhysicalDeviceMemoryProperties2) F(GetPhysicalDeviceProperties) \
  F(GetPhysicalDeviceProperties2) F(GetPhysicalDeviceQueueFamilyProperties) \
  F(CreateDebugUtilsMessengerEXT) F(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)

#define HLX_DEVICE_FUNCTIONS(F) \
  F(DestroyDevice) F(GetDeviceQueue) F(QueueSubmit) F(CreateSemaphore) F(DestroySemaphore) F(WaitSemaphores) \
  F(AllocateMemory) F(FreeMemory) F(MapMemory) F(CreateBuffer) F(DestroyBuffer) F(BindBufferMemory) \
  F(GetBufferMemoryRequirements) F(GetBufferDeviceAddress) \
  F(CreateShaderModule) F(DestroyShaderModule) F(CreatePipelineLayout) F(DestroyPipelineLayout) \
  F(CreatePipelineCache) F(DestroyPipelineCache) F(GetPipelineCacheData) F(CreateComputePipelines) F(DestroyPipeline) \
  F(CreateCommandPool) F(DestroyCommandPool) F(ResetCommandPool) F(AllocateCommandBuffers) \
  F(BeginCommandBuffer) F(EndCommandBuffer) F(CreateQueryPool) F(DestroyQueryPool) F(GetQueryPoolResults) \
  F(CmdBindPipeline) F(CmdPushConstants) F(CmdDispatch) F(CmdPipelineBarrier) F(CmdCopyBuffer) F(CmdFillBuffer) \
  F(CmdDispatchBase) F(CmdResetQueryPool) F(CmdWriteTimestamp) F(GetPipelineExecutableStatisticsKHR)
// clang-format on

namespace hlx {

#define HLX_DECLARE_FUNCTION(name) PFN_vk##name name = nullptr;
struct InstanceFunctions {
  HLX_INSTANCE_FUNCTIONS(HLX_DECLARE_FUNCTION)
};
struct DeviceFunctions {
  HLX_DEVICE_FUNCTIONS(HLX_DECLARE_FUNCTION)
};
#undef HLX_DECLARE_FUNCTION

/// Turns an error into a failure that says "cannot <action>" and why.
Status check(VkResult result, std::string_view action);

/// Makes the two calls by which Vulkan returns a list. `blank` has the structure type set.
template <typename T, typename Call>
std::vector<T> enumerate(T blank, Call call) {
  uint32_t count = 0;
  call(&count, nullptr);
  std::vector<T> items(count, blank);
  call(&count, items.data());
  items.resize(std::min<size_t>(count, items.size()));
  return items;
}

struct Instance {
  /// Lasts as long as the process, since some drivers fail after a few dozen reloads. It has at least one device.
  static Result<const Instance *> get(bool validate);

  VkInstance handle = VK_NULL_HANDLE;
  InstanceFunctions vk;
  std::vector<VkPhysicalDevice> physicalDevices;
  /// Each one has been printed to standard error.
  std::atomic<uint64_t> validationMessages = 0;
};

} // namespace hlx
