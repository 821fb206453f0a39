#include "runtime/tensor/WeightChecksums.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
#include <cinttypes>

namespace hlx {

std::string checksumKey(std::string_view tensorName) { return joined("hlx.checksum.", tensorName); }
std::string encodingKey(std::string_view tensorName) { return joined("hlx.encoding.", tensorName); }

std::string hexChecksum(std::span<const std::byte> bytes) { return formatted("%016" PRIx64, checksum(bytes)); }

bool hasChecksum(const HostTensor &values, const std::string &expected) {
  if (hexChecksum(values.data.bytes) == expected)
    return true;
  if (!isFloatType(values.type))
    return false;
  return std::ranges::any_of(std::array{ElementType::F32, ElementType::BF16, ElementType::F16}, [&](ElementType type) {
    Result<HostTensor> converted = values.convertedTo(type);
    return converted.ok() && hexChecksum(converted->data.bytes) == expected;
  });
}

} // namespace hlx
