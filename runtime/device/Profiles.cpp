#include "runtime/device/Profiles.h"

namespace hlx {

std::string_view profileOf(const DeviceInfo &device) {
  constexpr uint32_t kAmd = 0x1002, kNvidia = 0x10de, kIntel = 0x8086;
  if (device.kind == DeviceKind::Cpu)
    return "cpu";
  bool hasMatrixUnits = !device.f16Matrices.empty() && !device.emulatesMatrices;
  // Of the properties that HLX reads, only the name tells NVIDIA's generations apart.
  if (device.vendorId == kNvidia && hasMatrixUnits)
    return device.name.starts_with("NVIDIA H") || device.name.starts_with("NVIDIA GH") ? "hopper" : "geforce";
  // The generations before RDNA have subgroups of 64 only.
  if (device.vendorId == kAmd && device.minSubgroupSize == 32)
    return !hasMatrixUnits ? "rdna2" : device.bf16Matrices.empty() ? "rdna3" : "rdna4";
  // Xe2 doubled the width of the registers, and dropped subgroups of 8.
  if (device.vendorId == kIntel)
    return !hasMatrixUnits ? "intel_integrated" : device.minSubgroupSize == 8 ? "arc_a" : "arc_b";
  // Mesa's driver and MoltenVK report different vendors.
  return device.name.starts_with("Apple") ? "apple" : "generic";
}

} // namespace hlx
