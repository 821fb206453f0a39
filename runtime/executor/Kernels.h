#pragma once

#include "runtime/device/Pipelines.h"
#include "runtime/executor/Memory.h"
#include "runtime/executor/Watchdog.h"

#include <unordered_map>

namespace hlx {

/// The different kernels that some entries run on a device.
struct KernelList {
  static KernelList of(const Selection &selection, std::span<const plan::Entry *const> entries);

  std::vector<KernelSource> sources;
  /// Each with the index of its source.
  std::vector<std::pair<const plan::Dispatch *, size_t>> dispatches;
};

/// The dispatches of some entries, each with its pipeline and addresses.
class Kernels {
public:
  static Result<Kernels> create(const Device &device, const Selection &selection,
                                std::span<const plan::Entry *const> entries, Memory &memory, WorkLimits limits);

  /// A dispatch above the limit of work ends the submission between its pieces.
  void record(CommandList &commands, const plan::Dispatch &dispatch) const;

  WorkLimits limits{};

private:
  struct Launch {
    std::vector<GridPiece> pieces;
    size_t pipeline;
    std::array<VkDeviceAddress, kMostPushedAddresses> pushConstants;
  };

  Status assignAddresses(const Device &device, Memory &memory);

  Pipelines pipelines;
  std::unordered_map<const plan::Dispatch *, Launch> launches;
  /// For the dispatches whose addresses do not fit the push constants.
  Buffer addressTables;
};

} // namespace hlx
