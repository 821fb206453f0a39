// The `KEY=VALUE` overrides of `hlxc --tune`.
#pragma once

#include "compiler/backend/target/Target.h"
#include "runtime/support/Status.h"

namespace hlx {

/// Refuses an override whose key nothing reads, or whose value has another form than the key takes.
Status checkOverride(StringRef entry);

/// The numbers of the override `KEY=AxBx...`, if it was given.
std::optional<Dims> tuned(const BackendOptions &options, const llvm::Twine &key);
int64_t tuned(const BackendOptions &options, const llvm::Twine &key, int64_t usual);

} // namespace hlx
