// The configurations of attention.
#include "compiler/backend/codegen/MatrixOperands.h"
#include "compiler/backend/configure/Configurations.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {
namespace {

DecodingConfigAttr configureDecoding(MLIRContext *mlirContext, AttentionSize size, const DeviceProfile &profile) {
  constexpr int64_t kThreadsPerKey = 2, kMostKeys = 1024;
  int64_t threads = size.fewestDecodingThreads();
  int64_t rows = size.batch * size.heads * size.queries, keys = threads / kThreadsPerKey;
  while (rows * ceilDiv(size.keys, keys) > kMostWorkgroupsPerUnit * profile.computeUnits && keys < kMostKeys)
    keys *= 2;
  return DecodingConfigAttr::get(mlirContext, threads, keys);
}

/// A band fills the GPU a few times over.
int64_t headsInBand(int64_t heads, int64_t tilesOfHead, const DeviceProfile &profile) {
  constexpr int64_t kWorkgroupsPerUnit = 6;
  return std::min(ceilDiv(kWorkgroupsPerUnit * profile.computeUnits, tilesOfHead), heads);
}

/// Storing the gradient of the scores saves two of the backward pass's seven products. Its memory grows with the square
/// of the length, so it may take only as much as a few of the layer's other tensors.
bool storingScoreGradsPays(const KernelContext &context, const BackendOptions &options, AttentionSize size) {
  constexpr int64_t kMostTimesQueries = 16, kMostBytes = 512 << 20;
  if (!size.fitsMatrixUnits(options.target) || findOverride(options, "attention_query_grad"))
    return false;
  int64_t queryBytes = 2 * size.batch * size.queries * size.heads * size.paddedHead();
  return 2 * ScoreGradLayout{size}.elements() <= takeOverride(context.kernel, options, "score_grad_bytes",
                                                              std::min(kMostTimesQueries * queryBytes, kMostBytes));
}

MatmulConfigAttr configureQueryProduct(const KernelContext &context, const BackendOptions &options,
                                       AttentionSize size) {
  const DeviceProfile &profile = *options.profile;
  int64_t heads = size.batch * size.heads;
  TileChoice choice =
      chooseTile(options, {heads, size.queries, size.querySize, size.keys, true}, MatmulOperands::Computed, true);
  if (!choice.forcedBy.empty())
    takeOverride(context.kernel, options, choice.forcedBy);
  const MatmulTile &tile = choice.tile;
  int64_t band = headsInBand(heads, ceilDiv(size.queries, tile.m) * ceilDiv(size.querySize, tile.n), profile);
  return MatmulConfigAttr::get(context.kernel.getContext(), tile.engine, tile.m, tile.n, tile.k, tile.threads,
                               profile.registers.matrixStages, 1, band, LoadOrder::ColumnMajor, LoadOrder::RowMajor,
                               subgroupsAcross(tile, context.device), {}, {}, tile.halves, 1, 1);
}

class PassConfigurer {
public:
  PassConfigurer(const KernelContext &context, const BackendOptions &options, AttentionPass pass)
      : context(context), options(options), profile(*options.profile), pass(pass),
        size(AttentionSize::of(context.find<AttentionOpInterface>())), head(size.paddedHead()) {}

  AttentionConfigAttr run() const {
    if (head > kLongestHeadOnMatrices)
      return forLongHeads();
    if (!usesMatrixUnits(options.target))
      return inRegisters();
    AttentionConfigAttr shared = head > profile.registers.longestHeadInRegisters ? withRowsInSharedMemory() : nullptr;
    return shared ? shared : withRowsInRegisters();
  }

private:
  bool ownsKeys() const { return pass == AttentionPass::KeyGrad; }
  /// The heads of all examples that the workgroups share out, and the rows of each.
  int64_t ownedHeads() const { return size.batch * (ownsKeys() ? size.keyHeads : size.heads); }
  int64_t ownedRows() const { return ownsKeys() ? size.keys : size.queries; }

  AttentionConfigAttr describe(Engine engine, int64_t own, int64_t other, ArrayRef<int64_t> threads, bool fewRegisters,
                               int64_t pieces = 1) const {
    int64_t band = headsInBand(ownedHeads(), pieces * ceilDiv(ownedRows(), own), profile);
    bool isUnrolled = engine == Engine::SubgroupMatrices && !fewRegisters && !profile.registers.rollsAttention;
    MLIRContext *mlirContext = context.kernel.getContext();
    return AttentionConfigAttr::get(mlirContext, engine, own, other, mlir::DenseI64ArrayAttr::get(mlirContext, threads),
                                    fewRegisters, band, pieces, isUnrolled);
  }

  int64_t otherRows(AttentionTile tile) const { return head <= 128 ? tile.other : tile.otherOfLargeHeads; }

  AttentionConfigAttr inRegisters() const {
    AttentionTile tile = profile.attentionInRegisters;
    int64_t threadsPerRow = profile.registers.threadsPerAttentionRow;
    // Four threads can share the vectors of any head.
    if (head % (kLanes * threadsPerRow) != 0)
      threadsPerRow = 4;
    return describe(Engine::Registers, tile.own, otherRows(tile), threadsPerRow * tile.own,
                    profile.registers.rollsAttention);
  }

  /// The fewest other rows that four threads can share.
  AttentionConfigAttr forLongHeads() const {
    constexpr int64_t kThreadsPerRow = 4;
    int64_t own = profile.attentionInRegisters.own;
    return describe(Engine::Registers, own, kThreadsPerRow, kThreadsPerRow * own, true);
  }

  bool suits(const LargeAttentionTile &tile) const {
    auto op = context.find<AttentionOpInterface>();
    int64_t workgroups = ownedHeads() * ceilDiv(ownedRows(), tile.own);
    return tile.pass == pass && head <= tile.head && 2 * head > tile.head && size.keys >= tile.fewestKeys &&
           (tile.takesBands || (!op.getAhead() && !op.getBehind())) && workgroups >= profile.computeUnits &&
           matrixTileBytes(size, tile.own, tile.other) <= limitsOf(options.target).sharedBytes;
  }

  AttentionConfigAttr withRowsInRegisters() const {
    AttentionTile tile = profile.attentionOnSubgroupMatrices;
    // The gradients of the keys and of the values take twice the registers of the other sums.
    int64_t own = tile.own, other = ownsKeys() && head > 64 ? tile.otherOfLargeHeads : otherRows(tile), matrices = 1;
    int64_t pieces = head <= 128 || pass == AttentionPass::Forward ? 1 : ownsKeys() ? 4 : 2;
    while (matrixTileBytes(size, own, other) > limitsOf(options.target).sharedBytes)
      own /= 2;
    auto large = std::ranges::find_if(profile.largeAttentionTiles, [&](const auto &each) { return suits(each); });
    if (large != profile.largeAttentionTiles.end())
      std::tie(own, other, matrices) = std::tuple(large->own, large->other, large->matrices);
    if (std::optional<Dims> forced = takeOverride(context.kernel, options, "attention_" + passName(pass).str())) {
      std::tie(own, other) = std::pair((*forced)[0], (*forced)[1]);
      // The threads are those of NVIDIA's shape, where two share each row of one matrix.
      matrices = ceilDiv(2 * own, (*forced)[2]);
    }
    SmallVector<int64_t> threads;
    for (MatrixShapeAttr shape : context.device.getShapes())
      threads.push_back(own / (matrices * shape.getM()) * shape.getSubgroup());
    return describe(Engine::SubgroupMatrices, own, other, threads, false, pieces);
  }

  /// The most rows that fit both the registers and the shared memory. Null if the head is too large for any.
  AttentionConfigAttr withRowsInSharedMemory() const {
    constexpr int64_t kFewestRows = 16;
    const RegisterBudget &budget = profile.registers;
    int64_t sumsPerRow = ownsKeys() ? 2 * head : head;
    for (int64_t own = profile.attentionOnSubgroupMatrices.own; own >= kFewestRows; own /= 2)
      if (sharedTileBytes(own, kFewestRows, head) <= limitsOf(options.target).sharedBytes &&
          (own * sumsPerRow <= budget.attentionSums * budget.attentionThreads || own == kFewestRows))
        return describe(Engine::SubgroupMatrices, own, kFewestRows,
                        Dims(context.device.getMatrixShapes().size(), budget.attentionThreads), true);
    return {};
  }

  const KernelContext &context;
  const BackendOptions &options;
  const DeviceProfile &profile;
  AttentionPass pass;
  AttentionSize size;
  int64_t head;
};

} // namespace

mlir::Attribute configureAttention(const KernelContext &context, const BackendOptions &options) {
  auto op = context.find<AttentionOpInterface>();
  AttentionSize size = AttentionSize::of(op);
  if (isa<AttentionOp>(op) && size.isDecoding())
    return configureDecoding(op->getContext(), size, *options.profile);
  if (isa<AttentionGradOp>(op) && storingScoreGradsPays(context, options, size))
    return mlir::ArrayAttr::get(op->getContext(), {PassConfigurer(context, options, AttentionPass::KeyGrad).run(),
                                                   configureQueryProduct(context, options, size)});
  SmallVector<mlir::Attribute> configs;
  for (AttentionPass pass : passesOf(op))
    configs.push_back(PassConfigurer(context, options, pass).run());
  return configs.size() == 1 ? configs.front() : mlir::ArrayAttr::get(op->getContext(), configs);
}

} // namespace hlx
