// Which ops become nodes, whose results may be stored. Every other op is computed again inside each node that uses it.
#pragma once

#include "compiler/backend/target/Options.h"

namespace hlx {

struct StoredOps {
  DenseSet<Operation *> nodes;
  /// The concatenations among them whose producers write their parts in place.
  DenseSet<Operation *> assembled;
};

StoredOps chooseStoredOps(EntryOp entry, const BackendOptions &options);

} // namespace hlx
