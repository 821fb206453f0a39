// The variants that `hlx-run --autotune` has found fastest, kept in the cache for one program, device and driver.
#pragma once

#include "runtime/executor/Selection.h"

namespace hlx {

/// The same for the dispatches of a program that run the same kernel, in whichever layer or entry.
uint64_t kernelKeyOf(const plan::Dispatch &dispatch);

/// The position among a dispatch's variants, by the key of its kernel.
using TunedVariants = std::map<uint64_t, uint32_t>;

/// Replaces the earlier choices, and returns the path of their file.
Result<std::string> saveTunedVariants(const Selection &selection, const TunedVariants &variants);

/// Sets the selection's `tuned`, if there are choices, and says so in its `remarks`.
Status loadTunedVariants(Selection &selection);

} // namespace hlx
