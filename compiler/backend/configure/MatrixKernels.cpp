// The configurations of products.
#include "compiler/backend/codegen/MatrixOperands.h"
#include "compiler/backend/configure/Configurations.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/backend/target/Tuning.h"

namespace hlx {
namespace {

/// Each workgroup of a matrix-vector product computes the left operand again, so more than this many do harm.
constexpr int64_t kMatvecsPerUnit = 8;

/// So many threads with a product's registers leave no room for a second workgroup.
constexpr int64_t kThreadsOfLoneTile = 256;

class MatmulConfigurer {
public:
  MatmulConfigurer(const KernelContext &context, const BackendOptions &options, Neighbours neighbours)
      : context(context), options(options), neighbours(neighbours), profile(*options.profile), region(context),
        size(region.size), mlirContext(context.kernel.getContext()) {}

  MatmulConfigAttr run() {
    auto [lhs, rhs] = loadOrders();
    MatmulOperands operands = region.isInt8()                  ? MatmulOperands::Int8
                              : region.hasRowPrologue          ? MatmulOperands::Reduced
                              : region.isAddressable(lhs, rhs) ? MatmulOperands::Plain
                                                               : MatmulOperands::Computed;
    auto split = region.op->getAttrOfType<mlir::IntegerAttr>(kSplitAttribute);
    // The other parts of a grouped product fill the GPU too.
    MatmulSize inFlight = size;
    inFlight.batch = split ? split.getInt() : size.batch;
    TileChoice choice = region.readsFragments()
                            ? chooseTileForFragments(options, inFlight, region.isInt8(), neighbours)
                            : chooseTile(options, inFlight, operands, region.grouped || region.fused);
    if (!choice.forcedBy.empty())
      takeOverride(context.kernel, options, choice.forcedBy);
    tile = neighbours == Neighbours::None && region.takesAnyTileHeight(lhs) ? fillLastRound(profile, choice, size)
                                                                            : choice.tile;
    if (tile.engine == Engine::Matvec) {
      tile.k = region.decodesRuns(rhs) ? kDecodedRun : kLanes;
      int64_t vectors = tile.k == kLanes ? matvecThreadsAcross(rhs) : vectorsOfRuns();
      tile.n = kLanes * overridden("matvec_vectors", overridden("matvec_quads", vectors));
    }

    int64_t band = std::min(overridden("band", profile.band), ceilDiv(size.m, tile.m));
    mlir::DenseI64ArrayAttr across = subgroupsAcross(tile, context.device, region.readsFragments());
    return MatmulConfigAttr::get(mlirContext, tile.engine, tile.m, tile.n, tile.k, tile.threads, stages(),
                                 split ? split.getInt() : 1, band, lhs, rhs, across, rowPrologue(), thinOperands(),
                                 tile.halves, stagedRuns(), stripMatrices(across));
  }

private:
  int64_t overridden(StringRef key, int64_t usual) const { return takeOverride(context.kernel, options, key, usual); }

  /// They are the same on every device, so a variant takes those of the kernel's own configuration.
  std::pair<LoadOrder, LoadOrder> loadOrders() const {
    if (auto own = llvm::dyn_cast_or_null<MatmulConfigAttr>(context.kernel.getConfigAttr()))
      return {own.getLhs(), own.getRhs()};
    if (region.isInt8())
      return {LoadOrder::RowMajor, LoadOrder::ColumnMajor};
    if (region.hasRowPrologue)
      return {LoadOrder::RowMajor, contiguousOrder(context, region.op.getRhs())};
    return region.contiguousOrders(region.op.getLhs(), region.op.getRhs());
  }

  ThinOperandsAttr thinOperands() const {
    if (auto own = llvm::dyn_cast_or_null<MatmulConfigAttr>(context.kernel.getConfigAttr()))
      return own.getThin();
    if (region.thinDepth() == 0)
      return {};
    auto [lhs, rhs] = region.contiguousOrders(region.fused.getThinLhs(), region.fused.getThinRhs());
    return ThinOperandsAttr::get(mlirContext, lhs, rhs);
  }

  /// Threads that lie along K share a vector of columns. Those that K has no use for, or that the GPU has no room for,
  /// take more columns.
  int64_t matvecThreadsAcross(LoadOrder rhs) const {
    int64_t across = rhs == LoadOrder::RowMajor ? 4 : 1;
    auto leavesThreadsIdle = [&] { return tile.threads / across >= 2 * ceilDiv(region.depth, kLanes); };
    auto workgroups = [&] { return size.batch * size.n / (kLanes * across); };
    while (across < tile.threads && (leavesThreadsIdle() || workgroups() > kMatvecsPerUnit * profile.computeUnits))
      across *= 2;
    return across;
  }

  /// Decoding is arithmetic too, so these workgroups are fewer still. The narrowest has 64 threads along K.
  int64_t vectorsOfRuns() const {
    constexpr int64_t kMostVectors = 8;
    int64_t vectors = region.depth / kDecodedRun > tile.threads / 8 ? 1 : 2;
    while (vectors < kMostVectors &&
           2 * size.batch * size.n / (kLanes * vectors) > kMatvecsPerUnit * profile.computeUnits)
      vectors *= 2;
    return vectors;
  }

  int64_t stages() const {
    if (tile.engine == Engine::Matvec && tile.k == kDecodedRun)
      return std::clamp<int64_t>(tile.n / 8, 1, 16);
    if (tile.engine == Engine::Matvec) {
      // The fewest rounds of loads, and all of one length. Longer ones leave registers for too few workgroups.
      constexpr int64_t kLongestRound = 3;
      int64_t threadsDown = ceilDiv(kLanes * tile.threads, tile.n), steps = ceilDiv(region.depth, kLanes * threadsDown);
      return ceilDiv(steps, ceilDiv(steps, kLongestRound));
    }
    // Smaller workgroups share a compute unit, and cover each other's barriers.
    if (region.readsFragments()) {
      int64_t stageBytes = tile.m * (tile.k * deviceBytes(elementOf(region.op.getLhs())) + kPackBytes);
      return tile.threads >= kThreadsOfLoneTile && hasRoomFor(2 * stageBytes) ? 2 : 1;
    }
    if (tile.engine != Engine::TensorAddressing)
      return tile.engine == Engine::SubgroupMatrices ? profile.registers.matrixStages : 2;
    // Loads run ahead of the products only within an unrolled stretch, but a long one takes seconds to compile. A
    // stretch that divides K is worth being up to half as long.
    int64_t steps = size.k / tile.k, limit = overridden("unroll", profile.maxStages), stretch = limit;
    while (stretch > 1 && steps % stretch != 0 && (steps < stretch || stretch > limit / 2))
      --stretch;
    return stretch;
  }

  /// An eighth stays free for the scales of an 8-bit product.
  bool hasRoomFor(int64_t sharedBytes) const { return sharedBytes <= limitsOf(options.target).sharedBytes * 7 / 8; }

  /// The subgroups that read fragments are narrow, so a low strip would keep few of the epilogue's loads in flight.
  int64_t stripMatrices(mlir::DenseI64ArrayAttr acrossByShape) const {
    if (!region.readsFragments())
      return 1;
    for (auto [shape, across] : llvm::zip(context.device.getShapes(), acrossByShape.asArrayRef())) {
      int64_t matrices = tile.m * across * shape.getSubgroup() / (tile.threads * shape.getM());
      if (matrices % 2 != 0 || !hasRoomFor(stripBytes(shape, tile.threads, tile.n / across, 2, region.isTransposed())))
        return 1;
    }
    return 2;
  }

  /// The fewest stretches of equal length that every device's shared memory holds.
  int64_t stagedRuns() const {
    constexpr int64_t kMostRunsOfWorkgroup = 96;
    if (tile.engine != Engine::Matvec || tile.k != kDecodedRun)
      return 1;
    int64_t threadsDown = std::max<int64_t>(tile.threads * stages() / tile.n, 1),
            runs = ceilDiv(region.depth / tile.k, threadsDown);
    return ceilDiv(runs, ceilDiv(runs, std::max<int64_t>(kMostRunsOfWorkgroup / threadsDown, 1)));
  }

  RowPrologueAttr rowPrologue() const {
    if (!region.hasRowPrologue)
      return {};
    int64_t inFlight = tile.engine == Engine::Matvec ? kLoadsInFlight : profile.prologueElements / kLanes;
    int64_t perRow = std::max(threadsToHoldRow(region.depth, inFlight, tile.threads), tile.threads / tile.m);
    return RowPrologueAttr::get(mlirContext, perRow, inFlight, keepsRows(tile, size));
  }

  const KernelContext &context;
  const BackendOptions &options;
  Neighbours neighbours;
  const DeviceProfile &profile;
  ProductRegion region;
  MatmulSize size;
  MLIRContext *mlirContext;
  MatmulTile tile{};
};

} // namespace

// A subgroup reads the least from shared memory if its share of the tile is near square. But its sums leave through
// shared memory, a row of matrices at a time, and a row prologue needs room beside them. Subgroups above each other
// would load the same fragments.
mlir::DenseI64ArrayAttr subgroupsAcross(const MatmulTile &tile, DeviceAttr device, bool readsFragments) {
  constexpr int64_t kMostStripBytes = 20 << 10;
  if (tile.engine != Engine::SubgroupMatrices)
    return {};
  SmallVector<int64_t> counts;
  for (MatrixShapeAttr shape : device.getShapes()) {
    int64_t teams = teamsOfTile(shape, tile.m, tile.n, tile.threads);
    int64_t subgroups = tile.threads / (teams * shape.getSubgroup()), across = 1;
    auto lacksRows = [&] { return tile.m * across < subgroups * shape.getM(); };
    auto stripsAreLarge = [&] { return stripBytes(shape, tile.threads, tile.n / across) > kMostStripBytes; };
    while ((4 * across * across <= subgroups * tile.n / int64_t(llvm::PowerOf2Ceil(tile.m)) || lacksRows() ||
            stripsAreLarge() || readsFragments) &&
           across < subgroups && tile.n / across > shape.getN())
      across *= 2;
    counts.push_back(across);
  }
  return mlir::DenseI64ArrayAttr::get(device.getContext(), counts);
}

mlir::Attribute configureMatmul(const KernelContext &context, const BackendOptions &options, Neighbours neighbours) {
  return MatmulConfigurer(context, options, neighbours).run();
}

} // namespace hlx
