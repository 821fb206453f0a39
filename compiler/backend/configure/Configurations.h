// How each kind of kernel should run on a device. These functions hold the policy, and the profile holds the figures.
#pragma once

#include "compiler/backend/codegen/KernelContext.h"
#include "compiler/backend/target/Tiling.h"

namespace hlx {

mlir::Attribute configureMatmul(const KernelContext &context, const BackendOptions &options, Neighbours neighbours);
mlir::Attribute configureAttention(const KernelContext &context, const BackendOptions &options);

/// For each matrix shape, how many subgroups lie side by side in the tile. Null on other engines.
mlir::DenseI64ArrayAttr subgroupsAcross(const MatmulTile &tile, DeviceAttr device, bool readsFragments = false);

/// The vectors that a thread of a reduction loads before it uses the first.
inline constexpr int64_t kLoadsInFlight = 4;

/// A kernel that cuts its work into more workgroups than this for each compute unit gains nothing by it.
inline constexpr int64_t kMostWorkgroupsPerUnit = 16;

} // namespace hlx
