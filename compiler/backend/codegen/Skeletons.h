#pragma once

#include <string>
#include <string_view>

namespace hlx {

/// The text of a file in skeletons/, with its `#include` lines replaced by the files that they name.
std::string skeletonText(std::string_view name);

} // namespace hlx
