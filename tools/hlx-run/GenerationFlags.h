#pragma once

#include "tools/hlx-run/Mode.h"

namespace hlx {

/// Adds --generate, --chat and --predict, and the flags for sampling.
std::vector<Mode> addGenerationModes(CLI::App &app);

} // namespace hlx
