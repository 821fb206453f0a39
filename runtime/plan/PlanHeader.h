// The fixed start of a plan file, and of a weights file. docs/plan-format.md describes the rest.
#pragma once

#include "runtime/support/Checksum.h"
#include "runtime/support/Files.h"

#include <array>
#include <bit>

namespace hlx {

static_assert(std::endian::native == std::endian::little, "plans and safetensors files are little-endian");

/// Raised only when an older reader would run a newer plan wrongly.
inline constexpr uint32_t kPlanFormatVersion = 2;
using Magic = std::array<char, 8>;
/// The line ends and the high bit show a transfer in text mode.
inline constexpr Magic kPlanMagic = {'\x89', 'H', 'L', 'X', '\r', '\n', '\x1a', '\n'};
inline constexpr Magic kWeightsMagic = {'\x89', 'H', 'L', 'W', '\r', '\n', '\x1a', '\n'};
/// Of the table, the data section and each blob.
inline constexpr uint64_t kPlanAlignment = 64;

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

struct PlanHeader {
  Magic magic = kPlanMagic;
  uint32_t version = kPlanFormatVersion;
  std::array<uint32_t, 5> reserved = {};
  /// Both sizes include their padding.
  uint64_t tableBytes = 0;
  uint64_t dataBytes = 0;
  uint64_t tableChecksum = 0;
  uint64_t headerChecksum = 0;

  uint64_t computeChecksum() const {
    return checksum(std::as_bytes(std::span(this, 1)).first(sizeof(PlanHeader) - sizeof headerChecksum));
  }
};
static_assert(sizeof(PlanHeader) == kPlanAlignment);

/// What follows the header.
struct Sections {
  SharedBytes table, data;

  /// Whether a blob, which lies within the data, has its checksum and is padded with zeros.
  bool holds(uint64_t offset, uint64_t size, uint64_t expectedChecksum) const;
};

/// Checks the header, the file's size and the table's checksum. A failure completes a sentence about the file.
Result<Sections> readSections(const SharedBytes &file, const Magic &magic);

} // namespace hlx
