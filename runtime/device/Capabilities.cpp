#include "runtime/device/Capabilities.h"

#include "runtime/device/Heaps.h"
#include "runtime/device/Profiles.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <utility>

namespace hlx {
namespace {

using plan::Feature;

DeviceKind kindOf(VkPhysicalDeviceType type) {
  switch (type) {
  case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
    return DeviceKind::Discrete;
  case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
    return DeviceKind::Integrated;
  case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
    return DeviceKind::Virtual;
  case VK_PHYSICAL_DEVICE_TYPE_CPU:
    return DeviceKind::Cpu;
  default:
    return DeviceKind::Other;
  }
}

bool hasAllOfMatrix2(const VkPhysicalDeviceCooperativeMatrix2FeaturesNV &has) {
  return has.cooperativeMatrixWorkgroupScope && has.cooperativeMatrixFlexibleDimensions &&
         has.cooperativeMatrixReductions && has.cooperativeMatrixConversions &&
         has.cooperativeMatrixPerElementOperations && has.cooperativeMatrixTensorAddressing;
}

Feature planFeatures(const DeviceFeatures &has, const VkPhysicalDeviceVulkan11Properties &subgroups,
                     const VkPhysicalDeviceVulkan12Properties &floats) {
  constexpr VkSubgroupFeatureFlags kOperations = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  auto bit = [](Feature feature, bool present) { return present ? feature : Feature::NONE; };
  return bit(Feature::SubgroupOperations, (subgroups.subgroupSupportedOperations & kOperations) == kOperations &&
                                              (subgroups.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT)) |
         bit(Feature::Storage16, has.core11.storageBuffer16BitAccess) |
         bit(Feature::Float16, has.core12.shaderFloat16 && floats.shaderRoundingModeRTEFloat16) |
         bit(Feature::BFloat16, has.bfloat.shaderBFloat16Type && has.bfloat.shaderBFloat16CooperativeMatrix) |
         bit(Feature::CooperativeMatrix, has.matrix.cooperativeMatrix && has.core12.vulkanMemoryModel &&
                                             (subgroups.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_VOTE_BIT)) |
         bit(Feature::CooperativeMatrix2, hasAllOfMatrix2(has.matrix2)) |
         bit(Feature::Int8Matrices, has.matrix.cooperativeMatrix && has.core12.shaderInt8) |
         bit(Feature::IntegerDotProduct, has.core13.shaderIntegerDotProduct);
}

void addMatrixShapes(const Instance &instance, VkPhysicalDevice device, DeviceInfo &info) {
  auto products =
      enumerate(VkCooperativeMatrixPropertiesKHR{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR},
                [&](auto... to) { instance.vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, to...); });
  for (const VkCooperativeMatrixPropertiesKHR &product : products) {
    if (product.scope != VK_SCOPE_SUBGROUP_KHR || product.saturatingAccumulation || product.AType != product.BType ||
        product.CType != product.ResultType)
      continue;
    std::array shape{product.MSize, product.NSize, product.KSize};
    if (product.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && product.CType == VK_COMPONENT_TYPE_FLOAT32_KHR)
      info.f16Matrices.push_back(shape);
    if (product.AType == VK_COMPONENT_TYPE_BFLOAT16_KHR && product.CType == VK_COMPONENT_TYPE_FLOAT32_KHR)
      info.bf16Matrices.push_back(shape);
    if (product.AType == VK_COMPONENT_TYPE_SINT8_KHR && product.CType == VK_COMPONENT_TYPE_SINT32_KHR)
      info.int8Matrices.push_back(shape);
  }
}

uint64_t bytesForKernels(const Instance &instance, VkPhysicalDevice device, DeviceKind kind) {
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  instance.vk.GetPhysicalDeviceMemoryProperties2(device, &memory);
  uint64_t bytes = 0;
  for (uint32_t heap : heapsForKernels(memory.memoryProperties, kind))
    bytes += memory.memoryProperties.memoryHeaps[heap].size;
  return bytes;
}

/// Before Mesa 25.2, Intel's driver offers matrices on integrated GPUs that have no units for them. Those with
/// subgroups of 16 or more are Xe2 or later, and all have the units.
bool emulatesMatrices(const DeviceInfo &info, VkDriverId driver, uint32_t driverVersion) {
  return info.kind == DeviceKind::Cpu ||
         (driver == VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA && driverVersion < VK_MAKE_API_VERSION(0, 25, 2, 0) &&
          info.kind == DeviceKind::Integrated && info.minSubgroupSize < 16);
}

} // namespace

DeviceFeatures::DeviceFeatures(const Instance &instance, VkPhysicalDevice device) {
  auto offered = enumerate(VkExtensionProperties(),
                           [&](auto... to) { instance.vk.EnumerateDeviceExtensionProperties(device, nullptr, to...); });
  auto request = [&](const char *name) {
    bool found =
        std::ranges::any_of(offered, [&](auto &other) { return std::string_view(name) == other.extensionName; });
    if (found)
      extensions.push_back(name);
    return found;
  };
  auto chain = [&](auto &features) { features.pNext = std::exchange(base.pNext, &features); };
  chain(core11);
  chain(core12);
  chain(core13);
  if (request(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) {
    chain(matrix);
    if (request(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME)) {
      VkPhysicalDeviceFeatures2 query{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &matrix2};
      instance.vk.GetPhysicalDeviceFeatures2(device, &query);
      // Intel's driver has a part of it, which kernels cannot use and the validation layer refuses.
      if (hasAllOfMatrix2(matrix2))
        chain(matrix2);
      else
        extensions.pop_back();
    }
  }
  if (request(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME))
    chain(bfloat);
  if (request(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME))
    chain(statistics);
  request(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  request("VK_KHR_portability_subset");
  instance.vk.GetPhysicalDeviceFeatures2(device, &base);

  // Whatever kernels do not need stays off: bounds checks and address capture cost time.
  base.features = {.shaderInt64 = base.features.shaderInt64, .shaderInt16 = base.features.shaderInt16};
  core11 = {.sType = core11.sType, .pNext = core11.pNext, .storageBuffer16BitAccess = core11.storageBuffer16BitAccess};
  core12 = {.sType = core12.sType,
            .pNext = core12.pNext,
            .storageBuffer8BitAccess = core12.storageBuffer8BitAccess,
            .shaderFloat16 = core12.shaderFloat16,
            .shaderInt8 = core12.shaderInt8,
            .scalarBlockLayout = core12.scalarBlockLayout,
            .shaderSubgroupExtendedTypes = core12.shaderSubgroupExtendedTypes,
            .timelineSemaphore = core12.timelineSemaphore,
            .bufferDeviceAddress = core12.bufferDeviceAddress,
            .vulkanMemoryModel = core12.vulkanMemoryModel,
            .vulkanMemoryModelDeviceScope = core12.vulkanMemoryModelDeviceScope};
  core13 = {.sType = core13.sType,
            .pNext = core13.pNext,
            .subgroupSizeControl = core13.subgroupSizeControl,
            .computeFullSubgroups = core13.computeFullSubgroups,
            .shaderIntegerDotProduct = core13.shaderIntegerDotProduct,
            .maintenance4 = core13.maintenance4};
  matrix.cooperativeMatrixRobustBufferAccess = VK_FALSE;
}

bool DeviceFeatures::hasExtension(std::string_view name) const {
  return std::ranges::find(extensions, name) != extensions.end();
}

std::optional<QueueFamily> findQueueFamily(const Instance &instance, VkPhysicalDevice device) {
  auto families = enumerate(VkQueueFamilyProperties(),
                            [&](auto... to) { instance.vk.GetPhysicalDeviceQueueFamilyProperties(device, to...); });
  // On a queue that can also draw, NVIDIA's compute units give their workgroups only 48 KiB of shared memory together.
  for (VkQueueFlags unwanted : {VkQueueFlags(VK_QUEUE_GRAPHICS_BIT), VkQueueFlags()})
    for (uint32_t index = 0; index < families.size(); ++index)
      if ((families[index].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) == VK_QUEUE_COMPUTE_BIT)
        return QueueFamily{index, families[index].timestampValidBits};
  return std::nullopt;
}

DeviceInfo describeDevice(const Instance &instance, uint32_t index) {
  VkPhysicalDevice device = instance.physicalDevices[index];
  VkPhysicalDeviceProperties basics;
  instance.vk.GetPhysicalDeviceProperties(device, &basics);
  DeviceInfo info{.index = index,
                  .name = printable(basics.deviceName),
                  .kind = kindOf(basics.deviceType),
                  .vendorId = basics.vendorID};
  if (basics.apiVersion < VK_API_VERSION_1_3) {
    info.obstacle = joined("its driver has Vulkan 1.", VK_API_VERSION_MINOR(basics.apiVersion), ", and HLX needs 1.3");
    return info;
  }

  VkPhysicalDeviceVulkan13Properties core13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties core12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &core13};
  VkPhysicalDeviceVulkan11Properties core11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &core12};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &core11};
  instance.vk.GetPhysicalDeviceProperties2(device, &properties);
  info.driver = printable(joined(core12.driverName, " ", core12.driverInfo));

  DeviceFeatures features(instance, device);
  if (!features.core12.bufferDeviceAddress || !features.core12.timelineSemaphore ||
      !features.core13.computeFullSubgroups || !findQueueFamily(instance, device))
    info.obstacle = "it lacks a compute queue, buffer device addresses, timeline semaphores or full subgroups";
  // Before Mesa 23, lavapipe ends every loop after 65,535 iterations and says nothing.
  std::string_view release = core12.driverInfo;
  if (core12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE && release.starts_with("Mesa 22."))
    info.obstacle = "this release of lavapipe cuts long loops short; install a newer Mesa";
  if (!info.obstacle.empty())
    return info;

  info.memoryBytes = bytesForKernels(instance, device, info.kind);
  info.largestAllocation = std::min(core11.maxMemoryAllocationSize, core13.maxBufferSize);
  info.features = planFeatures(features, core11, core12);
  if (features.matrix.cooperativeMatrix)
    addMatrixShapes(instance, device, info);
  info.reportsKernelStatistics = features.statistics.pipelineExecutableInfo;
  info.canPinSubgroups =
      features.core13.subgroupSizeControl && (core13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
  info.minSubgroupSize = core13.minSubgroupSize;
  info.maxSubgroupSize = core13.maxSubgroupSize;
  const VkPhysicalDeviceLimits &limits = basics.limits;
  info.maxSharedBytes = limits.maxComputeSharedMemorySize;
  info.maxWorkgroupSize = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  std::ranges::copy(limits.maxComputeWorkGroupCount, info.maxGrid.begin());
  info.emulatesMatrices = emulatesMatrices(info, core12.driverID, basics.driverVersion);
  info.profile = profileOf(info);
  return info;
}

std::vector<DeviceInfo> describeDevices(const Instance &instance) {
  std::vector<DeviceInfo> devices(instance.physicalDevices.size());
  for (uint32_t index = 0; index < devices.size(); ++index)
    devices[index] = describeDevice(instance, index);
  return devices;
}

const char *kindName(DeviceKind kind) {
  constexpr const char *kNames[] = {"discrete", "integrated", "virtual", "other", "cpu"};
  return kNames[int(kind)];
}

Result<std::vector<DeviceInfo>> listDevices() {
  HLX_ASSIGN(const Instance *instance, Instance::get(false));
  return describeDevices(*instance);
}

} // namespace hlx
