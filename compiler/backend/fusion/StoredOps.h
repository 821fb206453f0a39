// Which ops become nodes, whose results may be stored. Every other op is computed again inside each node that uses it.
#pragma once

#include "compiler/backend/target/Options.h"

namespace hlx {

/// On a part of a decoded weight, and on the concatenation of the products with such parts.
inline constexpr llvm::StringLiteral kStoredAttribute = "hlx.stored";

/// A weight that more tiles than this would each decode is decoded before its product, in copies of at most these
/// bytes.
inline constexpr int64_t kMostDecodings = 2, kLargestDecodedCopy = 256 << 20;

struct StoredOps {
  DenseSet<Operation *> nodes;
  /// The concatenations among them whose producers write their parts in place.
  DenseSet<Operation *> assembled;
};

StoredOps chooseStoredOps(EntryOp entry, const BackendOptions &options);

} // namespace hlx
