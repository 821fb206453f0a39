// Tells the generations of GPUs apart.
#pragma once

#include "runtime/device/DeviceInfo.h"

namespace hlx {

/// The name of one of the compiler's device profiles, which is `generic` for an unknown GPU. A CPU gets `cpu`, for
/// which plans have no variants of their own.
std::string_view profileOf(const DeviceInfo &device);

} // namespace hlx
