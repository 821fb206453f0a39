// Radeon. The figures are from AMD's product specifications of each generation's largest card. By AMD's RDNA
// instruction set guides, a thread has at most 256 registers, and a compute unit holds 32 subgroups of 32 threads.
#pragma once

#include "compiler/backend/target/profiles/DataSheet.h"

namespace hlx {

inline constexpr DataSheet kRx6900Xt{
    .computeUnits = 80, .threadsPerComputeUnit = 1024, .gigabytesPerSecond = 512, .floatTeraflops = 23};
inline constexpr DataSheet kRx7900Xtx{.computeUnits = 96,
                                      .threadsPerComputeUnit = 1024,
                                      .gigabytesPerSecond = 960,
                                      .floatTeraflops = 61,
                                      .matrixTeraflops = 123};
inline constexpr DataSheet kRx9070Xt{.computeUnits = 64,
                                     .threadsPerComputeUnit = 1024,
                                     .gigabytesPerSecond = 640,
                                     .floatTeraflops = 48.7,
                                     .matrixTeraflops = 195};

inline constexpr std::array kRdna2Matmuls = estimateRates(kRx6900Xt, std::to_array<MatmulTile>({
                                                                         {Engine::Registers, 128, 128, 8, 256},
                                                                         {Engine::Registers, 64, 64, 16, 256},
                                                                     }));

/// RDNA3 holds each matrix operand twice, once in each half of a subgroup, so the largest tile takes 256 threads.
inline constexpr std::array kRadeonTiles = std::to_array<MatmulTile>({
    {Engine::Registers, 128, 128, 8, 256},
    {Engine::Registers, 64, 64, 16, 256},
    {Engine::SubgroupMatrices, 128, 128, 32, 256},
    {Engine::SubgroupMatrices, 64, 64, 64, 128},
    {Engine::SubgroupMatrices, 32, 32, 128, 128},
    {Engine::SubgroupMatrices, 64, 16, 128, 128},
    {Engine::SubgroupMatrices, 16, 64, 128, 128},
});
inline constexpr std::array kRdna3Matmuls = estimateRates(kRx7900Xtx, kRadeonTiles);
inline constexpr std::array kRdna4Matmuls = estimateRates(kRx9070Xt, kRadeonTiles);
inline constexpr MatrixShape kRadeonMatrices[] = {kRadeonMatrix, kLavapipeMatrix};

inline constexpr DeviceProfile kRdna2 = untimedProfile("rdna2", kRx6900Xt, kRdna2Matmuls, {}, {.rollsAttention = true});
inline constexpr DeviceProfile kRdna3 = untimedProfile("rdna3", kRx7900Xtx, kRdna3Matmuls, kRadeonMatrices,
                                                       {.longestHeadInRegisters = 0, .rollsAttention = true});
inline constexpr DeviceProfile kRdna4 = untimedProfile("rdna4", kRx9070Xt, kRdna4Matmuls, kRadeonMatrices,
                                                       {.longestHeadInRegisters = 64, .rollsAttention = true});

} // namespace hlx
