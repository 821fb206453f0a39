// --info and --list-devices.
#pragma once

#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

/// Needs no device.
Status printPlanInfo(const CommonOptions &options);
Status printDevices(const CommonOptions &options);

} // namespace hlx
