// What the Vulkan devices of this machine can do, in the plan's terms.
#pragma once

#include "runtime/plan/Plan_generated.h"
#include "runtime/support/Status.h"

#include <array>

namespace hlx {

/// In order of preference.
enum class DeviceKind { Discrete, Integrated, Virtual, Other, Cpu };

struct DeviceInfo {
  /// What `--device` takes.
  uint32_t index = 0;
  std::string name;
  std::string driver;
  DeviceKind kind = DeviceKind::Other;
  /// From the PCI registry, or Khronos's.
  uint32_t vendorId = 0;
  /// Why no plan can run on it. If that is set, the fields below are not.
  std::string obstacle;

  uint64_t memoryBytes = 0;
  uint64_t largestAllocation = 0;
  plan::Feature features = plan::Feature::NONE;
  /// M, N and K of the subgroup-scope matrix products with f32 sums.
  std::vector<std::array<uint32_t, 3>> f16Matrices, bf16Matrices;
  /// Those of signed 8-bit integers with 32-bit sums.
  std::vector<std::array<uint32_t, 3>> int8Matrices;
  /// Its matrix products run on the ordinary arithmetic units, where `portable` is faster.
  bool emulatesMatrices = false;
  uint32_t minSubgroupSize = 0, maxSubgroupSize = 0;
  bool canPinSubgroups = false;
  /// Whether the driver tells the registers and spills of a compiled kernel.
  bool reportsKernelStatistics = false;
  uint32_t maxSharedBytes = 0;
  uint32_t maxWorkgroupSize = 0;
  std::array<uint32_t, 3> maxGrid = {};
  /// The name under which a plan holds the variants of its kernels that suit this device.
  std::string profile;
  /// The targets that are known to compute wrongly on it.
  std::vector<std::string> failedTargets;
};

const char *kindName(DeviceKind kind);

/// Never empty: without a device, the failure says what to install.
Result<std::vector<DeviceInfo>> listDevices();

} // namespace hlx
