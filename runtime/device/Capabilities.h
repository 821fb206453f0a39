#pragma once

#include "runtime/device/DeviceInfo.h"
#include "runtime/device/Vulkan.h"

namespace hlx {

/// The features and extensions that HLX may use and a device has, ready for vkCreateDevice. It points into itself.
struct DeviceFeatures {
  DeviceFeatures(const Instance &instance, VkPhysicalDevice device);
  DeviceFeatures(const DeviceFeatures &) = delete;
  DeviceFeatures &operator=(const DeviceFeatures &) = delete;

  bool hasExtension(std::string_view name) const;

  std::vector<const char *> extensions;
  VkPhysicalDeviceFeatures2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features core11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features core12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features core13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceCooperativeMatrix2FeaturesNV matrix2{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR};
};

struct QueueFamily {
  uint32_t index;
  uint32_t timestampBits;
};

/// The first family that can compute.
std::optional<QueueFamily> findQueueFamily(const Instance &instance, VkPhysicalDevice device);

DeviceInfo describeDevice(const Instance &instance, uint32_t index);
std::vector<DeviceInfo> describeDevices(const Instance &instance);

} // namespace hlx
