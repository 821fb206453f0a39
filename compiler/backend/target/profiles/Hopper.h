// NVIDIA's H100 and H200. The sizes are what their Vulkan driver reports, and the rates come from timing HLX's kernels
// on an H100.
#pragma once

#include "compiler/backend/target/DeviceProfile.h"

namespace hlx {

inline constexpr MatmulCandidate kHopperMatmuls[] = {
    {{Engine::Registers, 128, 128, 8, 256}, 32, 0.7},
    {{Engine::Registers, 64, 64, 16, 256}, 22, 0.6},
    {{Engine::SubgroupMatrices, 128, 128, 32, 128}, 345, 0.62},
    {{Engine::SubgroupMatrices, 64, 64, 64, 128}, 190, 0.5},
    {{Engine::SubgroupMatrices, 32, 32, 128, 128}, 70, 0.5},
    {{Engine::SubgroupMatrices, 16, 64, 128, 128}, 55, 0.6},
    {{Engine::SubgroupMatrices, 16, 128, 128, 256}, 70, 0.7},
    {{Engine::TensorAddressing, 128, 256, 64, 256}, 295, 0.9},
    {{Engine::TensorAddressing, 128, 128, 64, 256}, 270, 0.6},
};

inline constexpr DeviceProfile kHopper{
    .name = "hopper",
    .computeUnits = 132,
    .threadsPerComputeUnit = 2048,
    .sharedBytes = 48 << 10,
    .maxThreads = 1024,
    .matrixShape = {16, 16, 16, 32},
    .bytesPerMicrosecond = 2.5e6,
    .dispatchMicroseconds = 3,
    .bytesPerDispatch = 8 << 20,
    .streamingThreads = 256,
    .matmulCandidates = kHopperMatmuls,
    .band = 8,
    .maxStages = 16,
    .prologueElements = 32,
    .prologueElementMicroseconds = 0.1,
    .longestPrologueRow = 512,
    .attentionInRegisters = {32, 16, 8},
    .attentionOnSubgroupMatrices = {64, 32, 16},
    .attentionByTensorAddressing = {64, 32, 32},
};

} // namespace hlx
