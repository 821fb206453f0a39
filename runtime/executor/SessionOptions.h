#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// Switches for tests and for working around drivers. Each defaults to its environment variable.
struct DebugOptions {
  /// HLX_VALIDATE=1: runs under the Vulkan validation layer, of which any message is a failure.
  bool validate = false;
  /// HLX_POISON=1: temporaries and unused bytes start as NaN instead of zero. See Session::checkUnusedBytes.
  bool poison = false;
  /// HLX_MAX_MEMORY, HLX_MAX_ALLOCATION (bytes) and HLX_MAX_GRID (workgroups per axis) lower the device's limits.
  uint64_t maxMemory = UINT64_MAX;
  uint64_t maxAllocation = UINT64_MAX;
  uint64_t maxGrid = UINT64_MAX;
  /// HLX_MAX_SUBMISSION: the estimated FLOP in one submission. Zero leaves it to the kind of device.
  uint64_t maxSubmission = 0;
  /// HLX_PROFILE: takes the plan's variants for this device profile in place of the device's own.
  std::string profile;
  /// HLX_SKIP_SELF_TEST=1: uses a target without testing it, and even if it has failed.
  bool skipsSelfTest = false;
  /// HLX_SELF_TEST: the path of the self-test's plan. With it, a CPU is tested too.
  std::string selfTestPlan;

  static Result<DebugOptions> fromEnvironment();
};

struct SessionOptions {
  /// The entries that will run. Only their memory and pipelines are made. `prepare` is implied.
  std::vector<std::string> entries;
  /// An index from listDevices(). By default, one of the devices of the best kind.
  std::optional<uint32_t> device;
  /// Spreads the processes of one machine over those devices.
  uint32_t localRank = 0;
  /// By default the fastest that the device can run, and `portable` on a CPU.
  std::string target;
  /// For the weights that the plan does not store.
  uint64_t seed = 0;
  /// A safetensors file for Session::loadWeights, or empty.
  std::string weightsFile;
  std::optional<DebugOptions> debug;
};

} // namespace hlx
