// No shader grows with the graph. Compilers take cubic time over a huge one, and some drivers get it wrong. So whatever
// would pass one of these limits is stored, and goes on in another kernel.
#pragma once

#include "compiler/backend/fusion/StoredOps.h"

namespace hlx {

/// The longest chain of ops in a node. The emitter recurses along it.
inline constexpr int64_t kMaxExpressionDepth = 96;
/// The code of all the ops that one node computes, by codeSizeOf, and the tensors that it reads.
inline constexpr size_t kMaxNodeCode = 448, kMaxNodeInputs = 32;
/// The nodes of one kernel, and their code and the tensors that they read together.
inline constexpr size_t kMaxKernelNodes = 24, kMaxKernelCode = 1024, kMaxKernelInputs = 64;

/// Branches within branches, where each `else if` is a level too. lavapipe silently ignores those past the 80th.
inline constexpr int64_t kMaxNesting = 32;
/// A concatenation is a chain of `else if`, so a longer one becomes a tree.
inline constexpr size_t kMaxConcatParts = 16;

/// How many levels of branches the op's code opens around the code of its operands.
int64_t branchLevelsOf(Operation *op);

/// A rough measure, in which an operand counts one.
size_t codeSizeOf(Operation *op);

/// Adds nodes until none has too much code or too many inputs.
void cutLargeExpressions(EntryOp entry, StoredOps &stored);

} // namespace hlx
