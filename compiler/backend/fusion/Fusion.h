#pragma once

#include "compiler/backend/target/Options.h"

namespace hlx {

/// Rewrites what has no kernel, or only a slow one, in other ops. Runs before precision is assigned.
void legalize(ModuleOp module, const BackendOptions &options);

/// Cuts long sums with small results into two stages, so that they fill the GPU.
void splitForParallelism(ModuleOp module, const BackendOptions &options);

/// Cuts each product whose decoded weight would be too large. splitForParallelism() starts with this.
void decodeInParts(EntryOp entry, const BackendOptions &options);

/// Makes one product of those with frozen weights that are added up, and lays the weights one after the other.
void joinInputGradients(ModuleOp module, const BackendOptions &options);

/// Makes a product with a short sum part of another product that it is added to.
void foldThinProducts(ModuleOp module, const BackendOptions &options);

/// Makes one product of those that share their left operand.
void joinProjections(ModuleOp module, const BackendOptions &options);

/// Stores one operand of a product in fragments, where that pays.
void arrangeFragments(ModuleOp module, const BackendOptions &options);

/// Gives each matrix-vector product that shares a norm with others a copy of its own. fuse() starts with this.
void repeatNormsForMatvecs(EntryOp entry);

/// Lets the attention of one new token run before its key and value are in the caches. fuse() starts with this too.
void deferCacheInserts(EntryOp entry);

/// Moves all computation into `hlx.kernel` ops. Only reads, writes, constants in memory, reshapes and concatenations
/// that their producers fill in place stay outside.
void fuse(ModuleOp module, const BackendOptions &options);

} // namespace hlx
