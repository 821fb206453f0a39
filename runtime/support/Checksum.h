#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace hlx {

/// XXH3's 64-bit hash. It finds damage, not forgery.
uint64_t checksum(std::span<const std::byte> bytes);
inline uint64_t checksum(std::string_view text) { return checksum(std::as_bytes(std::span(text))); }

} // namespace hlx
