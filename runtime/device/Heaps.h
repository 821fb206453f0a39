// Which of a device's memory heaps kernels work in.
#pragma once

#include "runtime/device/DeviceInfo.h"
#include "runtime/device/Vulkan.h"

namespace hlx {

/// Best first. A discrete GPU has one, its own memory. All heaps of an integrated GPU are the system's memory, and
/// equally fast, though AMD's driver calls only two thirds of it device-local.
std::vector<uint32_t> heapsForKernels(const VkPhysicalDeviceMemoryProperties &memory, DeviceKind kind);

} // namespace hlx
