// The `KEY=VALUE` overrides of `hlxc --tune`.
#pragma once

#include "compiler/backend/target/Options.h"
#include "runtime/support/Status.h"

namespace hlx {

/// Refuses an override whose key nothing reads, or whose value has another form than the key takes.
Status checkOverride(StringRef entry);

/// The numbers of the override `KEY=AxBx...`, if it was given.
std::optional<Dims> findOverride(const BackendOptions &options, StringRef key);

/// The same, for a caller that follows it at `op`. The module's `hlx.tuned` lists the keys that were taken.
std::optional<Dims> takeOverride(Operation *op, const BackendOptions &options, StringRef key);
int64_t takeOverride(Operation *op, const BackendOptions &options, StringRef key, int64_t usual);

/// Refuses an override that none of the modules took.
Status checkOverridesTaken(ArrayRef<ModuleOp> modules, ArrayRef<std::string> overrides);

} // namespace hlx
