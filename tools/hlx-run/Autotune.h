#pragma once

#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

/// Times a step with each device profile's variants, and keeps the fastest of each kernel for later runs.
Status runAutotune(const CommonOptions &options);

} // namespace hlx
