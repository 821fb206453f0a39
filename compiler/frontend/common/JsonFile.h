#pragma once

#include "runtime/support/Status.h"

#include <nlohmann/json.hpp>

namespace hlx {

/// Reads a configuration file that holds one JSON object. It refuses duplicate keys, and limits size and nesting.
Result<nlohmann::json> readJsonObject(const std::string &path);

} // namespace hlx
