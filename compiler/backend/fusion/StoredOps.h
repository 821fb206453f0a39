// Which ops become nodes, whose results may be stored. Every other op is computed again inside each node that uses it.
#pragma once

#include "compiler/backend/target/Options.h"

namespace hlx {

/// A rewrite before fusion may settle an op's fate, as for the parts of a decoded weight or a deferred insert's row.
inline constexpr llvm::StringLiteral kStoredAttribute = "hlx.stored", kInlinedAttribute = "hlx.inlined";

struct StoredOps {
  DenseSet<Operation *> nodes;
  /// The concatenations among them whose producers write their parts in place.
  DenseSet<Operation *> assembled;
};

StoredOps chooseStoredOps(EntryOp entry, const BackendOptions &options);

} // namespace hlx
