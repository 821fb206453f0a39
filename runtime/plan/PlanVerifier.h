#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <span>

namespace hlx {

/// Checks a plan's table: its FlatBuffers structure, then every enum, index, size and offset. The SPIR-V is trusted.
Status verifyPlanTable(std::span<const std::byte> table, uint64_t dataBytes);

} // namespace hlx
