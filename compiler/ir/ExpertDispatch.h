// Sends rows to the experts that they chose. No row is dropped, and the order of every sum is fixed.
#pragma once

#include "compiler/ir/Builder.h"

namespace hlx {

/// Multiplies each row by the matrix of its expert, out of `[E, out, in]`.
using ExpertProduct = llvm::function_ref<Value(Value rows, Value matrices)>;
using ExpertBody = llvm::function_ref<Value(Value rows, ExpertProduct product)>;

/// `[N, width] -> [N, K, outputs]`: runs `body` on each token for each of its `[N, K]` choices among the experts.
Value dispatchToExperts(Builder &b, Value tokens, Value choices, int64_t experts, ExpertBody body);

} // namespace hlx
