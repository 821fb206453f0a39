// The folders that `hf download` and `from_pretrained` keep: `models--OWNER--NAME/snapshots/COMMIT` in the cache.
#pragma once

#include "runtime/support/Status.h"

namespace hlx::huggingface {

/// The cached folder of `OWNER/NAME`. A path that exists, or that does not have this form, stays as it is.
Result<std::string> resolveRepository(const std::string &path);

/// `OWNER/NAME`, if the folder is a snapshot in a cache.
std::optional<std::string> repositoryOf(const std::string &folder);
/// The repository's name without its owner, or else the folder's own.
std::string shortNameOf(const std::string &folder);

} // namespace hlx::huggingface
