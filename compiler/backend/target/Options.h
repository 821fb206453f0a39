#pragma once

#include "compiler/backend/target/Target.h"

namespace hlx {

struct DeviceProfile;

/// Hopper's, the only GPU on which HLX's kernels have been timed.
const DeviceProfile &defaultProfile();

enum class FuseMode { None, Auto, All };

/// All that building a program needs to know besides the IR.
struct ProgramLimits {
  /// AMD's drivers refuse an allocation of 2 GiB. A larger tensor gets an arena of its own.
  uint64_t maxArenaBytes = (uint64_t(1) << 31) - (1 << 20);
  /// The least that Vulkan guarantees for each axis of a grid.
  uint32_t maxGridAxis = 65535;
  /// Unused bytes kept around every tensor, for tests.
  uint64_t guardBytes = 0;
};

struct BackendOptions {
  Target target = Target::Portable;
  FuseMode fuse = FuseMode::Auto;
  /// Emits a remark for each fusion that is declined.
  bool explainFusion = false;
  const DeviceProfile *profile = &defaultProfile();
  /// `KEY=VALUE` overrides of tile choices, each of which passes `checkOverride`.
  std::vector<std::string> tuning;
  ProgramLimits limits;
};

} // namespace hlx
