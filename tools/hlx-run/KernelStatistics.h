#pragma once

#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

/// Has the driver compile every kernel of the plan's target, runs none, and prints their registers, spills and the
/// like.
Status printKernelStatistics(const CommonOptions &options);

} // namespace hlx
