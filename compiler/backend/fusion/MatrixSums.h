// Trees of additions of matrices, whose products the passes `join-input-gradients` and `fold-products` combine.
#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// The last addition of each tree.
SmallVector<BinaryOp> findMatrixSums(EntryOp entry);

/// The addends of a tree, from the left, before any casts.
SmallVector<Value> addendsOf(BinaryOp sum);

/// Takes the tree's addends, some of which have been combined and left null, and puts their sum in its place.
void replaceAddends(BinaryOp sum, ArrayRef<Value> addends);

} // namespace hlx
