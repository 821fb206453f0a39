#pragma once

#include "compiler/backend/target/profiles/DataSheet.h"

namespace hlx {

// The H100 and H200. The sizes are what their Vulkan driver reports, and the rates come from timing HLX's kernels on
// them. A plan falls back on this profile's kernels, so they serve every matrix shape. Only `coopmat2` may count on the
// shared memory for the largest tiles on subgroup matrices, and the other targets stage 128 x 128 x 64 in halves.
inline constexpr MatmulCandidate kHopperMatmuls[] = {
    {{Engine::Registers, 128, 128, 8, 256}, 32, 0.7},
    {{Engine::Registers, 64, 64, 16, 256}, 22, 0.6},
    {{Engine::SubgroupMatrices, 128, 128, 64, 128}, 380, 1.25, 2},
    {{Engine::SubgroupMatrices, 128, 128, 64, 128, 2}, 360, 1.3, 2},
    {{Engine::SubgroupMatrices, 128, 128, 32, 128}, 290, 0.7},
    {{Engine::SubgroupMatrices, 64, 64, 64, 128}, 200, 0.5},
    {{Engine::SubgroupMatrices, 32, 32, 128, 128}, 80, 0.55},
    {{Engine::SubgroupMatrices, 32, 32, 256, 256}, 80, 0.8},
    {{Engine::SubgroupMatrices, 16, 16, 512, 256}, 56, 0.9},
    {{Engine::SubgroupMatrices, 64, 16, 128, 128}, 70, 0.65},
    {{Engine::SubgroupMatrices, 16, 64, 128, 128}, 70, 0.65},
    {{Engine::SubgroupMatrices, 16, 128, 128, 256}, 70, 0.75},
    {{Engine::TensorAddressing, 128, 256, 64, 256}, 295, 0.9},
    {{Engine::TensorAddressing, 128, 128, 64, 256}, 270, 0.6},
};

inline constexpr MatmulCandidate kHopperFragmentMatmuls[] = {
    {{Engine::SubgroupMatrices, 128, 256, 64, 256}, 425, 1.25},
    {{Engine::SubgroupMatrices, 128, 128, 64, 128}, 395, 1.25, 2},
};

inline constexpr LargeAttentionTile kHopperAttention[] = {
    {AttentionPass::Forward, 64, 128, false, 128, 32, 2},  {AttentionPass::Forward, 128, 4096, true, 128, 64, 1},
    {AttentionPass::Forward, 128, 512, true, 64, 64, 1},   {AttentionPass::QueryGrad, 128, 4096, true, 128, 32, 1},
    {AttentionPass::KeyGrad, 128, 1024, true, 128, 16, 1},
};

inline constexpr DeviceProfile kHopper{
    .name = "hopper",
    .computeUnits = 132,
    .threadsPerComputeUnit = 2048,
    .sharedBytes = 48 << 10,
    .maxThreads = 1024,
    .matrixShapes = kKnownMatrices,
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
    .largeAttentionTiles = kHopperAttention,
    .fragmentCandidates = kHopperFragmentMatmuls,
    .fewestFragmentRows = 2048,
    .fewestFragmentColumns = 3072,
};

// GeForce from Turing on. A thread has Hopper's 255 registers (CUDA C++ Programming Guide, "Compute Capabilities"), so
// it takes Hopper's tiles. The figures are the RTX 4090's, from NVIDIA's Ada architecture whitepaper.
inline constexpr DataSheet kRtx4090{.computeUnits = 128,
                                    .threadsPerComputeUnit = 1536,
                                    .gigabytesPerSecond = 1008,
                                    .floatTeraflops = 82.6,
                                    .matrixTeraflops = 165};
inline constexpr std::array kGeforceMatmuls =
    estimateRates(kRtx4090, std::to_array<MatmulTile>({
                                {Engine::Registers, 128, 128, 8, 256},
                                {Engine::Registers, 64, 64, 16, 256},
                                {Engine::SubgroupMatrices, 128, 128, 64, 128, 2},
                                {Engine::SubgroupMatrices, 64, 64, 64, 128},
                                {Engine::SubgroupMatrices, 32, 32, 128, 128},
                                {Engine::SubgroupMatrices, 64, 16, 128, 128},
                                {Engine::SubgroupMatrices, 16, 64, 128, 128},
                            }));
inline constexpr DeviceProfile kGeforce = untimedProfile("geforce", kRtx4090, kGeforceMatmuls, kKnownMatrices, {});

} // namespace hlx
