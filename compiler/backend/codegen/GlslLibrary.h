#pragma once

#include <string>
#include <string_view>

namespace hlx {

/// The library without the definitions that `user` does not need. Parsing them would double the time of compiling a
/// shader. A definition starts at the margin, as a function or as a macro call whose first argument is the name.
std::string usedPartOf(std::string_view library, std::string_view user);

} // namespace hlx
