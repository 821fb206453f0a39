// GPUs whose compilers could not be asked, so they get the kernels that need the fewest registers, and the CPU.
#pragma once

#include "compiler/backend/target/profiles/Intel.h"
#include "compiler/backend/target/profiles/Nvidia.h"

namespace hlx {

/// The M2 Max, by Apple's technical specifications. No Vulkan driver offers its matrix units.
inline constexpr DataSheet kM2Max{
    .computeUnits = 38, .threadsPerComputeUnit = 1024, .gigabytesPerSecond = 400, .floatTeraflops = 13.6};
inline constexpr std::array kAppleMatmuls =
    estimateRates(kM2Max, std::to_array<MatmulTile>({{Engine::Registers, 64, 64, 16, 256}}));
inline constexpr DeviceProfile kApple = untimedProfile("apple", kM2Max, kAppleMatmuls, {}, {.rollsAttention = true});

/// Any other GPU is treated as an Arc B580 with any matrix shape.
inline constexpr DeviceProfile kGeneric =
    untimedProfile("generic", kArcB580, kArcBMatmuls, kKnownMatrices, kXe2Registers);

/// lavapipe's time goes to compiling, and it compiles a product of one stage three times as fast as one of two.
inline constexpr DeviceProfile kCpu = [] {
  DeviceProfile profile = kHopper;
  profile.name = "cpu";
  profile.matrixShapes = std::span(&kLavapipeMatrix, 1);
  profile.largeAttentionTiles = {};
  profile.registers.matrixStages = 1;
  profile.registers.rollsAttention = true;
  return profile;
}();

} // namespace hlx
