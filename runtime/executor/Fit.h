// Decides where a session's memory lies, or explains why the plan does not fit the device.
#pragma once

#include "runtime/executor/SessionState.h"

namespace hlx {

/// The session has its device and its footprint.
Result<Tiers> fitOnDevice(const Session::State &state, uint64_t largestBlock);

/// What stays in host memory and what that costs, as the end of a sentence. Empty if nothing does.
std::string describeHostTier(const Tiers &tiers);

} // namespace hlx
