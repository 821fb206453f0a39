#pragma once

#include "runtime/device/CommandList.h"
#include "runtime/plan/Tiers.h"

#include <functional>

namespace hlx {

/// A place in a buffer.
struct Location {
  const Buffer *buffer;
  uint64_t offset;

  VkDeviceAddress address() const { return buffer->address + offset; }
};

/// The allocated parts of a program's arenas, and blocking transfers to and from them.
class Memory {
public:
  /// Every word starts as `fillWord`.
  static Result<std::unique_ptr<Memory>> allocate(Device &device, const Tiers &tiers, uint32_t fillWord);

  std::span<const ArenaRange> blocks() const { return ranges; }
  /// The range must be within a block or a passing weight, and not empty.
  Location locate(ArenaRange range) const;

  /// Is given successive pieces of staging memory, each with its offset in the transfer. They are aligned to 16.
  using Piecewise = std::function<Status(uint64_t offset, std::span<std::byte> piece)>;
  /// Writes and fills are batched until flush() or read().
  Status write(Location target, uint64_t bytes, const Piecewise &produce);
  /// Widens the range to whole words.
  void zero(ArenaRange range);
  Status read(Location source, uint64_t bytes, const Piecewise &consume);
  Status flush();

private:
  std::vector<ArenaRange> ranges;
  std::vector<Buffer> buffers;
  std::vector<ArenaRange> passing;
  Buffer forPassing, staging;
  uint64_t stagedBytes = 0;
  bool hasCommands = false;
  std::unique_ptr<CommandList> commands;
};

} // namespace hlx
