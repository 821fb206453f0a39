#pragma once

#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

/// Tests the target that the plan would run on, and prints a report. Fails if a check does.
Status printSelfTest(const CommonOptions &options);

} // namespace hlx
