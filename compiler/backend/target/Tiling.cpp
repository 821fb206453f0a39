#include "compiler/backend/target/Tiling.h"

#include <cmath>

namespace hlx {
namespace {

struct Candidate {
  MatmulTiling tiling;
  /// What a GPU full of these tiles sustains.
  double teraflops;
  /// The least time for one step along K, when too few tiles are in flight to hide the loads.
  double stepMicroseconds;
};

using enum MatmulEngine;

// Rates are those of an H100; only their ratios matter.
constexpr Candidate kCandidates[] = {
    {{Registers, 128, 128, 8, 256}, 32, 0.7},           {{Registers, 64, 64, 16, 256}, 22, 0.6},
    {{SubgroupMatrices, 128, 128, 32, 128}, 345, 0.62}, {{SubgroupMatrices, 64, 64, 64, 128}, 190, 0.5},
    {{SubgroupMatrices, 32, 32, 128, 128}, 70, 0.5},    {{SubgroupMatrices, 16, 64, 128, 128}, 55, 0.6},
    {{SubgroupMatrices, 16, 128, 128, 256}, 70, 0.7},   {{WorkgroupMatrices, 128, 256, 64, 256}, 295, 0.9},
    {{WorkgroupMatrices, 128, 128, 64, 256}, 270, 0.6},
};

constexpr double kDispatchMicroseconds = 3, kPrologueElementMicroseconds = 0.1, kBytesPerMicrosecond = 2.5e6;

bool isOffered(const MatmulTiling &tile, Target target, MatmulOperands operands) {
  // Only the devices of coopmat2 are sure to have more than 32 KiB of shared memory.
  constexpr int64_t kStagedBytes = 24 << 10;
  if (tile.engine == WorkgroupMatrices)
    return target == Target::Coopmat2 && operands == MatmulOperands::Plain;
  if (tile.engine == SubgroupMatrices && 2 * (tile.m + tile.n) * tile.k > kStagedBytes)
    return target == Target::Coopmat2;
  return (tile.engine == Registers) == (target == Target::Portable);
}

double estimate(const Candidate &candidate, MatmulSize size) {
  const MatmulTiling &tile = candidate.tiling;
  // Filling the pipeline and storing the tile cost about as much as two steps.
  double steps = double(ceilDiv(size.k, tile.k)) + 2;
  double step = 2e-6 * double(tile.m * tile.n * tile.k * kComputeUnits) / candidate.teraflops;
  return steps * std::max(candidate.stepMicroseconds, step * double(ceilDiv(tile.tiles(size), kComputeUnits)));
}

std::string describe(MatmulSize size) {
  return std::to_string(size.m) + "x" + std::to_string(size.n) + "x" + std::to_string(size.k);
}

} // namespace

MatmulSize MatmulSize::of(Operation *op) {
  ArrayRef<int64_t> result = shapeOf(op->getResult(0));
  MatmulSize size{product(result.drop_back(2)), result[result.size() - 2], result.back(),
                  shapeOf(op->getOperand(0)).back()};
  if (isa<GroupedMatmulOp>(op))
    size.k = ceilDiv(size.k, size.batch);
  return size;
}

int64_t MatmulTiling::tiles(MatmulSize size) const { return size.batch * ceilDiv(size.m, m) * ceilDiv(size.n, n); }

bool MatmulTiling::keepsRows(MatmulSize size) const {
  constexpr int64_t kKeptBytes = 8 << 10;
  return engine == SubgroupMatrices && size.k % 8 == 0 && 2 * std::min(m, size.m) * size.k <= kKeptBytes;
}

int64_t MatmulTiling::prologueLength(MatmulSize size) const {
  int64_t visits = engine == SubgroupMatrices && !keepsRows(size) ? 2 : 1;
  return visits * ceilDiv(std::min(m, size.m) * size.k, threads) * ceilDiv(tiles(size), kComputeUnits);
}

MatmulTiling chooseTiling(const BackendOptions &options, MatmulSize size, MatmulOperands operands, bool grouped) {
  if (size.isMatvec() && !grouped)
    return {Matvec, 1, 4, 4, 256};
  for (const std::string &key : {"matmul." + describe(size), std::string("matmul")})
    if (std::optional<Dims> forced = tuned(options, key)) {
      MatmulTiling tiling{MatmulEngine((*forced)[0]), (*forced)[1], (*forced)[2], (*forced)[3], (*forced)[4]};
      if (isOffered(tiling, options.target, operands))
        return tiling;
    }
  MatmulTiling best{Registers, 0, 0, 0, 0, INFINITY};
  for (const Candidate &candidate : kCandidates) {
    double time = estimate(candidate, size);
    if (operands == MatmulOperands::Reduced)
      time += kPrologueElementMicroseconds * double(candidate.tiling.prologueLength(size));
    if (isOffered(candidate.tiling, options.target, operands) && time < best.microseconds) {
      best = candidate.tiling;
      best.microseconds = time;
    }
  }
  return best;
}

int64_t chooseDepthSplit(const BackendOptions &options, MatmulSize size) {
  constexpr int64_t kMaxParts = 64, kMinDepth = 256;
  if (size.batch != 1 || size.isMatvec())
    return 1;
  if (int64_t forced = tuned(options, "split." + describe(size), 0); forced > 0 && size.k % forced == 0)
    return forced;
  BackendOptions untuned{options.target};
  int64_t best = 1;
  // A split gives up the epilogue, so it has to win clearly.
  double bestTime = 0.9 * chooseTiling(untuned, size, MatmulOperands::Plain).microseconds;
  for (int64_t parts = 2; parts <= kMaxParts && size.k / parts >= kMinDepth; ++parts) {
    if (size.k % parts != 0 || (size.k % 8 == 0 && size.k / parts % 8 != 0))
      continue;
    double time = chooseTiling(untuned, {parts, size.m, size.n, size.k / parts}, MatmulOperands::Plain).microseconds +
                  2 * kDispatchMicroseconds + 8.0 * double(parts * size.m * size.n) / kBytesPerMicrosecond;
    if (time < bestTime)
      std::tie(best, bestTime) = std::pair(parts, time);
  }
  return best;
}

} // namespace hlx
