#include "compiler/backend/target/Tiling.h"

#include "compiler/backend/target/Tuning.h"

#include <cmath>

namespace hlx {
namespace {

bool canRun(Engine engine, Target target, MatmulOperands operands) {
  if (engine == Engine::TensorAddressing)
    return target == Target::Coopmat2 && operands == MatmulOperands::Plain;
  return (engine == Engine::Registers) != usesMatrixUnits(target);
}

/// Operand tiles leave a quarter of the shared memory to their padding and to a row prologue.
bool fitsEveryDevice(const MatmulTile &tile, Target target) {
  return tile.engine != Engine::SubgroupMatrices ||
         2 * (tile.m + tile.n) * tile.k / tile.halves <= limitsOf(target).sharedBytes * 3 / 4;
}

/// A tile of one matrix reads too little of a cache line from a transposed operand, and reads the left one again for
/// each 16 columns. Its long steps leave no shared memory for a row prologue.
bool suits(const MatmulTile &tile, MatmulSize size, MatmulOperands operands) {
  constexpr int64_t kMatrixSide = 16;
  if (tile.m < size.fewestTileRows)
    return false;
  return std::max(tile.m, tile.n) > kMatrixSide ||
         (size.n <= kMatrixSide && !size.isLeftTransposed && operands != MatmulOperands::Reduced);
}

/// How many tiles the busiest compute unit gets.
int64_t waves(const DeviceProfile &profile, const MatmulTile &tile, MatmulSize size) {
  return ceilDiv(size.batch * ceilDiv(size.m, tile.m) * ceilDiv(size.n, tile.n), profile.computeUnits);
}

MatmulTile forOperands(MatmulTile tile, MatmulOperands operands) {
  tile.k *= operands == MatmulOperands::Int8 ? integersPerFloat(tile.engine) : 1;
  return tile;
}

double estimate(const DeviceProfile &profile, const MatmulCandidate &candidate, MatmulSize size,
                MatmulOperands operands) {
  const MatmulTile &tile = candidate.tile;
  // Filling the pipeline and storing the tile cost about as much as two steps.
  double steps = double(ceilDiv(size.k, forOperands(tile, operands).k)) + 2;
  double step = 2e-6 * double(tile.m * tile.n * tile.k * profile.computeUnits) / candidate.teraflops;
  return steps * std::max(candidate.stepMicroseconds, step * double(waves(profile, tile, size)));
}

TileChoice fastestTile(const BackendOptions &options, MatmulSize size, MatmulOperands operands) {
  const DeviceProfile &profile = *options.profile;
  TileChoice best{.microseconds = INFINITY};
  for (const MatmulCandidate &candidate : profile.matmulCandidates) {
    if (!canRun(candidate.tile.engine, options.target, operands) || !fitsEveryDevice(candidate.tile, options.target) ||
        !suits(candidate.tile, size, operands))
      continue;
    double time = estimate(profile, candidate, size, operands);
    if (operands == MatmulOperands::Reduced)
      time += profile.prologueElementMicroseconds * double(prologueLength(profile, candidate.tile, size));
    if (time < best.microseconds)
      best = {forOperands(candidate.tile, operands), time, candidate.together};
  }
  // Sums in f16 are widened after each step, which must be long enough to pay for that.
  constexpr int64_t kPackedTerms = 16;
  if (options.target == Target::PackedF16 && operands != MatmulOperands::Int8)
    best.tile.k = kPackedTerms;
  return best;
}

/// A forced tile that the default profile lists is staged as it says, also if it has fewer rows.
MatmulTile asListed(MatmulTile forced, Target target) {
  auto sizesOf = [](const MatmulTile &tile) {
    return std::tuple(tile.engine, llvm::PowerOf2Ceil(tile.m), tile.n, tile.k, tile.threads);
  };
  for (const MatmulCandidate &candidate : defaultProfile().matmulCandidates)
    if (sizesOf(candidate.tile) == sizesOf(forced) && fitsEveryDevice(candidate.tile, target))
      return {forced.engine, forced.m, forced.n, forced.k, forced.threads, candidate.tile.halves};
  return forced;
}

std::string keyFor(const char *stem, MatmulSize size) { return joined(stem, ".", size.m, "x", size.n, "x", size.k); }

} // namespace

bool keepsRows(const MatmulTile &tile, MatmulSize size) {
  constexpr int64_t kKeptBytes = 8 << 10;
  return tile.engine == Engine::SubgroupMatrices && size.k % 8 == 0 &&
         2 * std::min(tile.m, size.m) * size.k <= kKeptBytes;
}

int64_t prologueLength(const DeviceProfile &profile, const MatmulTile &tile, MatmulSize size) {
  int64_t visits = tile.engine == Engine::SubgroupMatrices && !keepsRows(tile, size) ? 2 : 1;
  return visits * ceilDiv(std::min(tile.m, size.m) * size.k, tile.threads) * waves(profile, tile, size);
}

TileChoice chooseTile(const BackendOptions &options, MatmulSize size, MatmulOperands operands, bool needsTiles) {
  if (size.isMatvec() && !needsTiles)
    return {{Engine::Matvec, 1, 4, 4, options.profile->streamingThreads}};
  for (const std::string &key : {keyFor("matmul", size), std::string("matmul")})
    if (std::optional<Dims> forced = findOverride(options, key)) {
      MatmulTile tile{Engine((*forced)[0]), (*forced)[1], (*forced)[2], (*forced)[3], (*forced)[4]};
      if (canRun(tile.engine, options.target, operands))
        return {.tile = forOperands(asListed(tile, options.target), operands), .forcedBy = key};
    }
  return fastestTile(options, size, operands);
}

TileChoice chooseTileForFragments(const BackendOptions &options, MatmulSize size, bool isInt8, Neighbours neighbours) {
  const DeviceProfile &profile = *options.profile;
  MatmulOperands operands = isInt8 ? MatmulOperands::Int8 : MatmulOperands::Computed;
  TileChoice best = chooseTile(options, size, operands, true);
  best.tile.halves = 1;
  if (!best.forcedBy.empty() || !suitsFragments(options, size))
    return best;
  // Neighbours fill the last round of tiles.
  if (neighbours != Neighbours::None)
    size.batch *= profile.computeUnits;
  best.microseconds = INFINITY;
  for (const MatmulCandidate &candidate : profile.fragmentCandidates) {
    // A tile that takes a whole compute unit would wait until all smaller ones have left it.
    bool mixes = neighbours != Neighbours::Others || candidate.together > 1;
    if (double time = estimate(profile, candidate, size, operands); mixes && time < best.microseconds)
      best = {forOperands(candidate.tile, operands), time, candidate.together};
  }
  return best;
}

bool suitsFragments(const BackendOptions &options, MatmulSize size) {
  auto sizesOf = [](const MatmulTile &tile) { return std::tuple(tile.engine, tile.m, tile.n, tile.k); };
  // An override may ask for any engine, but the cost model is asked only about those that could read fragments.
  TileChoice anyEngine = chooseTile(options, size, MatmulOperands::Plain);
  MatmulTile usual =
      (anyEngine.forcedBy.empty() ? chooseTile(options, size, MatmulOperands::Computed) : anyEngine).tile;
  return llvm::any_of(options.profile->fragmentCandidates,
                      [&](const MatmulCandidate &candidate) { return sizesOf(candidate.tile) == sizesOf(usual); });
}

MatmulTile fillLastRound(const DeviceProfile &profile, const TileChoice &choice, MatmulSize size) {
  if (choice.together == 0)
    return choice.tile;
  MatmulTile shorter = choice.tile;
  shorter.m = choice.tile.m / 4 * 3;
  auto rounds = [&](const MatmulTile &tile) { return ceilDiv(waves(profile, tile, size), choice.together); };
  bool padsLittle = roundUp(size.m, shorter.m) <= roundUp(size.m, choice.tile.m) + size.m / 16;
  return padsLittle && rounds(shorter) == rounds(choice.tile) ? shorter : choice.tile;
}

int64_t chooseDepthSplit(const BackendOptions &options, ProductOpInterface op) {
  constexpr int64_t kMinDepth = 256;
  // The parts of a grouped product are kernels of their own, so they are few, but need not be equal.
  bool isGrouped = isa<GroupedMatmulOp>(op);
  int64_t mostParts = isGrouped ? 8 : 64;
  MatmulSize size = MatmulSize::of(op);
  if (size.batch != 1 || size.isMatvec())
    return 1;
  std::string key = keyFor("split", size);
  if (std::optional<Dims> forced = findOverride(options, key); forced && size.k % forced->front() == 0)
    return takeOverride(op, options, key)->front();

  const DeviceProfile &profile = *options.profile;
  int64_t best = 1;
  // A split gives up the epilogue, so it has to win clearly.
  double bestTime = 0.9 * fastestTile(options, size, MatmulOperands::Plain).microseconds;
  for (int64_t parts = 2; parts <= mostParts && size.k / parts >= kMinDepth; ++parts) {
    if (!isGrouped && (size.k % parts != 0 || (size.k % 8 == 0 && size.k / parts % 8 != 0)))
      continue;
    // Each partial sum is written and read again.
    double traffic = 8.0 * double(parts * size.m * size.n) / profile.bytesPerMicrosecond;
    double time =
        fastestTile(options, {parts, size.m, size.n, size.k / parts, true}, MatmulOperands::Plain).microseconds +
        profile.dispatchMicroseconds + traffic;
    if (time < bestTime)
      std::tie(best, bestTime) = std::pair(parts, time);
  }
  return best;
}

} // namespace hlx
