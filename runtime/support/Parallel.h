#pragma once

#include <cstddef>
#include <functional>

namespace hlx {

/// Calls `body` for each index below `count`, on all cores. An exception from it reaches the caller.
void parallelFor(size_t count, const std::function<void(size_t)> &body);

} // namespace hlx
