// A checkpoint leaves out the frozen weights that its plan holds, and records their checksums in its metadata. Those
// name the base model that its adapters belong to.
#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// The key of a tensor's hexChecksum.
std::string checksumKey(std::string_view tensorName);
/// The key of the encoding in which the plan stored a weight, if it had one. The checksum is of the encoded bytes.
std::string encodingKey(std::string_view tensorName);

std::string hexChecksum(std::span<const std::byte> bytes);
/// Whether the values have that checksum, as they are or in another plain float type.
bool hasChecksum(const HostTensor &values, const std::string &expected);

} // namespace hlx
