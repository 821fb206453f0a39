#pragma once

#include <string>

namespace hlx {

/// Turns a pass's flag with bare values, such as `--fuse=coopmat,explain`, into one with named options:
/// `--fuse=target=coopmat explain`. Any other word comes back as it is.
std::string spellOutOptions(const std::string &word);

} // namespace hlx
