// What the reader and the writer of GGUF share.
#pragma once

#include "runtime/tensor/HostTensor.h"
#include "runtime/tensor/gguf/Metadata.h"

namespace hlx::gguf {

inline constexpr std::string_view kMagic = "GGUF";
/// Version 2 differs only in having no big-endian form.
inline constexpr uint32_t kOldestVersion = 2, kVersion = 3;
inline constexpr size_t kMaxRank = 4;

/// Refuses by name a type that HLX does not decode.
Result<ElementType> typeOfNumber(uint32_t number);
std::optional<uint32_t> numberOfType(ElementType type);

/// What the start of the data, and of each tensor, is a multiple of.
Result<uint64_t> alignmentOf(const Metadata &metadata);
inline uint64_t roundedUp(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

} // namespace hlx::gguf
