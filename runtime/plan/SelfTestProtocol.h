// The self-test is a plan without inputs to set. Each output of `forward` has a frozen tensor with the right answer.
#pragma once

namespace hlx::selftest {

/// Before an output's name, it gives the name of the answer.
inline constexpr const char *kAnswerPrefix = "answer.";
/// The output that needs no arithmetic. A device that gets it wrong runs nothing, like Mesa's stand-ins for GPUs.
inline constexpr const char *kFill = "fill";

} // namespace hlx::selftest
