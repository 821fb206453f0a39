#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <vector>

namespace hlx {

/// Compiles a compute shader for Vulkan 1.3 and validates the result. Safe to call from several threads.
Result<std::vector<uint32_t>> compileGlsl(const std::string &source, const std::string &name);

std::string disassembleSpirv(const std::vector<uint32_t> &words);

} // namespace hlx
