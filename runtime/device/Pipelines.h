#pragma once

#include "runtime/device/Device.h"

namespace hlx {

/// The addresses that fit the 128 bytes of push constants that every device has.
inline constexpr size_t kMostPushedAddresses = 16;

struct KernelSource {
  /// For messages.
  std::string_view name;
  std::span<const uint32_t> spirv;
  /// Specialization constants, with ids from zero.
  std::span<const uint32_t> constants;
  /// Zero for any.
  uint32_t subgroupSize = 0;
  /// Whether a dispatch of it may start at another workgroup than the first.
  bool runsInPieces = false;
  /// Whether the driver should keep what Pipelines::statistics asks for.
  bool keepsStatistics = false;
};

struct Pipelines {
  /// Compiles on all cores, through a cache on disk.
  static Result<Pipelines> create(const Device &device, std::span<const KernelSource> sources);

  /// What the driver says of one kernel's machine code, such as its registers, under the driver's own names.
  std::vector<std::pair<std::string, double>> statistics(const Device &device, size_t index) const;

  Owned<VkPipelineLayout> layout;
  /// One for each source.
  std::vector<Owned<VkPipeline>> pipelines;
};

} // namespace hlx
