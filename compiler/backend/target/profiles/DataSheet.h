// Profiles of GPUs on which HLX has not been timed. Their tiles are the largest that Mesa's compilers fit into the
// registers, and their rates are estimated from the vendor's figures.
#pragma once

#include "compiler/backend/target/DeviceProfile.h"

namespace hlx {

struct DataSheet {
  int64_t computeUnits, threadsPerComputeUnit;
  double gigabytesPerSecond;
  /// The peaks in f32, and on 16-bit matrices with f32 sums.
  double floatTeraflops, matrixTeraflops = 0;
};

/// A tile nears the peak as it does more arithmetic for each element that it loads. The curve is a rough fit to the
/// rates that were measured on an H100.
template <size_t Count>
constexpr std::array<MatmulCandidate, Count> estimateRates(DataSheet sheet, std::array<MatmulTile, Count> tiles) {
  constexpr double kUsesAtHalfOfPeak = 64, kStepMicroseconds = 0.6;
  std::array<MatmulCandidate, Count> candidates{};
  for (size_t index = 0; index < Count; ++index) {
    MatmulTile tile = tiles[index];
    double peak = tile.engine == Engine::Registers ? sheet.floatTeraflops : sheet.matrixTeraflops;
    double uses = double(tile.m * tile.n) / double(tile.m + tile.n);
    candidates[index] = {tile, peak * uses / (uses + kUsesAtHalfOfPeak), kStepMicroseconds};
  }
  return candidates;
}

/// What no data sheet gives is as on an H100.
constexpr DeviceProfile untimedProfile(const char *name, DataSheet sheet, std::span<const MatmulCandidate> matmuls,
                                       std::span<const MatrixShape> matrixShapes, RegisterBudget registers) {
  constexpr double kDispatchMicroseconds = 3;
  return {
      .name = name,
      .computeUnits = sheet.computeUnits,
      .threadsPerComputeUnit = sheet.threadsPerComputeUnit,
      .sharedBytes = 48 << 10,
      .maxThreads = 1024,
      .matrixShapes = matrixShapes,
      .bytesPerMicrosecond = 1e3 * sheet.gigabytesPerSecond,
      .dispatchMicroseconds = kDispatchMicroseconds,
      .bytesPerDispatch = int64_t(1e3 * sheet.gigabytesPerSecond * kDispatchMicroseconds),
      .streamingThreads = 256,
      .matmulCandidates = matmuls,
      .band = 8,
      .maxStages = 16,
      .prologueElements = 32,
      .prologueElementMicroseconds = 0.1,
      .longestPrologueRow = 512,
      .attentionInRegisters = {32, 16, 8},
      .attentionOnSubgroupMatrices = {64, 32, 16},
      .registers = registers,
  };
}

} // namespace hlx
