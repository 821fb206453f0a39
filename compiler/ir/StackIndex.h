#pragma once

namespace hlx {

/// Stands in the name of a stack where each slice's name has its index. See Stacks.h.
inline constexpr const char *kStackIndex = "{expert}";

} // namespace hlx
