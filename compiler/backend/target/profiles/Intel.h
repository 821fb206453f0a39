// Intel's GPUs. The figures are from Intel's product specifications, and from its oneAPI GPU Optimization Guide: a
// subgroup has 128 registers, of 32 bytes before Xe2 and of 64 since. Mesa 26.1 takes about three registers for each
// that holds sums of matrices, so a subgroup has room for two matrices of them.
#pragma once

#include "compiler/backend/target/profiles/DataSheet.h"

namespace hlx {

inline constexpr DataSheet kArcA770{.computeUnits = 32,
                                    .threadsPerComputeUnit = 1024,
                                    .gigabytesPerSecond = 560,
                                    .floatTeraflops = 17.2,
                                    .matrixTeraflops = 138};
inline constexpr DataSheet kArcB580{.computeUnits = 20,
                                    .threadsPerComputeUnit = 1024,
                                    .gigabytesPerSecond = 456,
                                    .floatTeraflops = 13.7,
                                    .matrixTeraflops = 117};
inline constexpr DataSheet kMeteorLake{
    .computeUnits = 8, .threadsPerComputeUnit = 1024, .gigabytesPerSecond = 120, .floatTeraflops = 4.6};

inline constexpr std::array kArcTiles = std::to_array<MatmulTile>({
    {Engine::Registers, 64, 64, 16, 256},
    {Engine::SubgroupMatrices, 64, 64, 32, 256},
    {Engine::SubgroupMatrices, 32, 32, 64, 128},
    {Engine::SubgroupMatrices, 16, 64, 64, 128},
});
inline constexpr std::array kArcAMatmuls = estimateRates(kArcA770, kArcTiles);
inline constexpr std::array kArcBMatmuls = estimateRates(kArcB580, kArcTiles);
inline constexpr std::array kIntelIntegratedMatmuls =
    estimateRates(kMeteorLake, std::to_array<MatmulTile>({{Engine::Registers, 64, 64, 16, 256}}));
inline constexpr MatrixShape kArcAMatrices[] = {kArcAMatrix, kLavapipeMatrix};
inline constexpr MatrixShape kArcBMatrices[] = {kArcBMatrix, kLavapipeMatrix};

inline constexpr RegisterBudget kXeRegisters{.matrixStages = 1,
                                             .longestHeadInRegisters = 0,
                                             .attentionSums = 16,
                                             .rollsAttention = true,
                                             .threadsPerAttentionRow = 8};
/// Xe2 has no subgroups of 8, which eight threads for a row would pin.
inline constexpr RegisterBudget kXe2Registers{
    .matrixStages = 1, .longestHeadInRegisters = 0, .attentionSums = 16, .rollsAttention = true};

inline constexpr DeviceProfile kArcA = untimedProfile("arc_a", kArcA770, kArcAMatmuls, kArcAMatrices, kXeRegisters);
/// Also Lunar Lake, and the integrated GPUs after it.
inline constexpr DeviceProfile kArcB = untimedProfile("arc_b", kArcB580, kArcBMatmuls, kArcBMatrices, kXe2Registers);
/// Those without matrix units.
inline constexpr DeviceProfile kIntelIntegrated =
    untimedProfile("intel_integrated", kMeteorLake, kIntelIntegratedMatmuls, {}, kXeRegisters);

} // namespace hlx
