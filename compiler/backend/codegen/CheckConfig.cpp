// The configurations that each skeleton can run. They may come from `--tune`, or from an edited file.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/MatrixOperands.h"

namespace hlx {
namespace {

/// No array in registers is longer than this, and no tile's side longer than that.
constexpr int64_t kMaxUnrolled = 64, kMaxTile = 1024;
/// Subgroups must be full, and AMD's have 64 threads.
constexpr int64_t kMinThreads = 64;

Status require(bool holds, const char *rule) { return holds ? Status() : Status::error(rule); }

Status requireRange(const char *name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most)
    return {};
  return least == most ? Status::error(name, " must be ", least)
                       : Status::error(name, " must be from ", least, " to ", most);
}

Status requireMultiple(const char *name, int64_t value, int64_t unit, int64_t most) {
  if (value >= unit && value <= most && value % unit == 0)
    return {};
  return Status::error(name, " must be a multiple of ", unit, ", up to ", most);
}

Status requirePowerOfTwo(const char *name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most && llvm::isPowerOf2_64(value))
    return {};
  return Status::error(name, " must be a power of two from ", least, " to ", most);
}

class ConfigChecker {
public:
  explicit ConfigChecker(const KernelContext &context)
      : context(context), maxThreads(context.device.getMaxThreads()),
        shapes(context.device.getShapes().begin(), context.device.getShapes().end()) {}

  Status run() {
    switch (context.kernel.getRoot()) {
    case KernelRoot::Map:
      return checkMap(sizeOf(context.results().front()));
    case KernelRoot::Insert:
      return checkMap(shapeOf(context.find<InsertOp>()).back());
    case KernelRoot::Row:
      return checkRow();
    case KernelRoot::Column:
      return checkColumn();
    case KernelRoot::QuantizeColumns:
      return checkQuantizeColumns();
    case KernelRoot::Fragments:
      return checkFragments();
    case KernelRoot::Scatter:
      return checkScatter();
    case KernelRoot::TopK:
      return checkTopK();
    case KernelRoot::Matmul:
      return checkMatmul();
    case KernelRoot::Attention:
      return isa<DecodingConfigAttr>(context.configuration) ? checkDecoding() : checkAttention();
    }
    llvm_unreachable("unknown kernel root");
  }

private:
  /// The first of the kernel's configurations, if it has `count` and all are of this kind.
  template <typename Config>
  Result<Config> expect(size_t count = 1) const {
    SmallVector<mlir::Attribute, 2> configs = context.configs();
    if (configs.size() != count || !llvm::all_of(configs, llvm::IsaPred<Config>))
      return Status::error("it takes ", count == 1 ? "one" : "two", " #", Config::name.str());
    return cast<Config>(configs.front());
  }

  Status checkThreads(int64_t threads) const { return requirePowerOfTwo("threads", threads, kMinThreads, maxThreads); }

  static Status checkWidth(int64_t width, int64_t length) {
    return require(width == 1 || (width == kLanes && length % width == 0),
                   "width must be 1, or 4 if that divides a row");
  }

  Status checkMap(int64_t length) const {
    HLX_ASSIGN(auto config, expect<MapConfigAttr>());
    HLX_TRY(checkThreads(config.getThreads()));
    bool takesPacks = context.kernel.getRoot() == KernelRoot::Map && context.storesPacks();
    return takesPacks && config.getWidth() == kPackElements ? Status() : checkWidth(config.getWidth(), length);
  }

  Status checkRow() const {
    HLX_ASSIGN(auto config, expect<RowConfigAttr>());
    HLX_TRY(checkThreads(config.getThreads()));
    int64_t fewest = context.find<QuantizeRowsOp>() ? QuantizeRowsOp::kRotation / kLanes : 1;
    if (context.shortestRow() < context.rowSize().length)
      fewest = std::max(fewest, context.shortestRow() / kLanes);
    HLX_TRY(requirePowerOfTwo("threads_per_row", config.getThreadsPerRow(), fewest, config.getThreads()));
    int64_t held = kLanes * config.getThreadsPerRow() * config.getVectorsInFlight(), length = context.rowSize().length;
    HLX_TRY(require(context.columnSums().empty() || (length <= held && length % kLanes == 0),
                    "with column sums, the threads must hold a whole row in vectors"));
    return requireRange("vectors_in_flight", config.getVectorsInFlight(), 1, kMaxUnrolled);
  }

  Status checkColumn() const {
    HLX_ASSIGN(auto config, expect<ColumnConfigAttr>());
    HLX_TRY(checkThreads(config.getThreads()));
    HLX_TRY(requirePowerOfTwo("threads_per_column", config.getThreadsPerColumn(), 1, config.getThreads()));
    HLX_TRY(requireRange("rows_in_flight", config.getRowsInFlight(), 1, kMaxUnrolled));
    return checkWidth(config.getWidth(), ReductionSize::of(context.find<ReductionOpInterface>()).inner);
  }

  Status checkQuantizeColumns() const {
    HLX_ASSIGN(auto config, expect<QuantizeColumnsConfigAttr>());
    HLX_TRY(checkThreads(config.getThreads()));
    HLX_TRY(requirePowerOfTwo("threads_per_column", config.getThreadsPerColumn(), 4, config.getThreads()));
    return requireRange("parts", config.getParts(), 1, config.getThreadsPerColumn());
  }

  Status checkFragments() const {
    HLX_ASSIGN(auto config, expect<FragmentsConfigAttr>());
    HLX_TRY(require(!shapes.empty(), "the target has no matrix units"));
    HLX_TRY(checkThreads(config.getThreads()));
    MatrixOperand input = inputOfFragments(context, config.getOrder());
    HLX_TRY(require(!config.getByRuns() || (config.getPacks() * elementsInPack(input.value) == kDecodedRun &&
                                            input.axes.sizes.back() % kDecodedRun == 0),
                    "by_runs needs packs that make 32 elements, and rows of whole runs"));
    return requirePowerOfTwo("packs", config.getPacks(), 1, kFragmentRows);
  }

  Status checkScatter() const {
    HLX_ASSIGN(auto config, expect<ScatterConfigAttr>());
    HLX_TRY(checkThreads(config.getThreads()));
    HLX_TRY(requirePowerOfTwo("threads_per_row", config.getThreadsPerRow(), 1, config.getThreads()));
    HLX_TRY(requireRange("vectors_per_thread", config.getVectorsPerThread(), 1, kMaxUnrolled));
    return requireMultiple("indices_per_batch", config.getIndicesPerBatch(), 32, 8 * context.device.getSharedBytes());
  }

  Status checkTopK() const {
    auto op = context.find<TopKOp>();
    size_t dispatches = context.configs().size() > 1 ? 2 : 1;
    HLX_ASSIGN(auto first, expect<TopKConfigAttr>(dispatches));
    // Each part must have K elements to offer.
    HLX_TRY(requireRange("parts", first.getParts(), 1, shapeOf(op.getInput())[1] / shapeOf(op.getValues())[1]));
    HLX_TRY(require(context.config<TopKConfigAttr>(dispatches - 1).getParts() == 1,
                    "the last dispatch must have one part"));
    for (size_t dispatch = 0; dispatch < dispatches; ++dispatch) {
      auto config = context.config<TopKConfigAttr>(dispatch);
      HLX_TRY(checkThreads(config.getThreads()));
      HLX_TRY(requireRange("elements_in_flight", config.getElementsInFlight(), 1, kMaxUnrolled));
    }
    return {};
  }

  Status checkMatmul() const {
    HLX_ASSIGN(auto config, expect<MatmulConfigAttr>());
    ProductRegion region(context);
    auto split = region.op->getAttrOfType<mlir::IntegerAttr>(kSplitAttribute);
    HLX_TRY(require(config.getSplitK() == (split ? split.getInt() : 1),
                    "split_k is fixed once the graph is fused; choose it with --tune split.MxNxK"));
    HLX_TRY(requireRange("band", config.getBand(), 1, ceilDiv(region.size.m, std::max<int64_t>(config.getTileM(), 1))));
    HLX_TRY(require(!config.getSubgroupsAcross() || config.getEngine() == Engine::SubgroupMatrices,
                    "only subgroup_matrices takes subgroups_across"));
    HLX_TRY(requireRange("halves", config.getHalves(), 1, config.getEngine() == Engine::SubgroupMatrices ? 2 : 1));
    HLX_TRY(requireRange("strip_matrices", config.getStripMatrices(), 1,
                         config.getEngine() == Engine::SubgroupMatrices ? 2 : 1));
    HLX_TRY(checkThreads(config.getThreads()));
    HLX_TRY(config.getEngine() == Engine::Matvec      ? checkMatvec(config, region)
            : config.getEngine() == Engine::Registers ? checkRegisters(config, region)
            : config.getEngine() == Engine::SubgroupMatrices
                ? checkSubgroupMatrices(config, region.takesAnyTileHeight(config.getLhs()), region.isInt8())
                : checkTensorAddressing(config, region));
    HLX_TRY(
        require(!region.readsFragments() || (config.getEngine() == Engine::SubgroupMatrices && config.getHalves() == 1),
                "only subgroup_matrices reads fragments, and in whole steps"));
    HLX_TRY(require(!region.unzip || config.getEngine() == Engine::SubgroupMatrices, "only subgroup_matrices unzips"));
    HLX_TRY(require(context.columnSums().empty() ||
                        (config.getEngine() == Engine::SubgroupMatrices && config.getTileM() >= kRowsOfProductSum),
                    "column sums need subgroup_matrices, and a tile_m of at least 64"));
    HLX_TRY(checkGroups(config, region));
    HLX_TRY(checkFusedMatmul(config, region));
    return checkRowPrologue(config, region);
  }

  static Status checkGroups(MatmulConfigAttr config, const ProductRegion &region) {
    if (!region.bounds())
      return {};
    if (region.hasGroupsOfDepth() || !region.isTransposed()) {
      int64_t alongGroups = region.hasGroupsOfDepth() ? config.getTileK() : config.getTileM();
      return require(config.getEngine() != Engine::Matvec && GroupedMatmulOp::kAlignment % alongGroups == 0,
                     "a grouped product needs tiles that divide its groups of 128");
    }
    auto dividesGroups = [&](int64_t across) {
      return GroupedMatmulOp::kAlignment % (config.getTileN() / across) == 0;
    };
    return require(
        sizeOf(region.bounds()) == 2 && llvm::all_of(config.getSubgroupsAcross().asArrayRef(), dividesGroups),
        "with fragments on the left, a product takes one group of rows, and each subgroup's must divide 128");
  }

  Status checkFusedMatmul(MatmulConfigAttr config, const ProductRegion &region) const {
    HLX_TRY(require(bool(config.getThin()) == (region.thinDepth() > 0), "thin goes with a second product"));
    HLX_TRY(require(!config.getThin() || config.getEngine() == Engine::SubgroupMatrices,
                    "only subgroup_matrices takes a second product"));
    if (!region.isInt8())
      return {};
    auto liesInPacks = [&](const MatrixOperand &operand) {
      std::optional<StridedTensor> tensor = asStrided(context, operand.value, operand.axes);
      return !operand.isDepthMajor && tensor && tensor->hasAlignedRows(operand.axes) && region.depth % kPackBytes == 0;
    };
    return require(config.getEngine() != Engine::Matvec && liesInPacks(region.lhs(config.getLhs())) &&
                       (region.readsFragments() || liesInPacks(region.rhs(config.getRhs()))),
                   "8-bit operands need tiles, and must lie in memory along a K that is a multiple of 16");
  }

  static Status checkMatvec(MatmulConfigAttr config, const ProductRegion &region) {
    HLX_TRY(requireRange("tile_m", config.getTileM(), 1, 1));
    HLX_TRY(requirePowerOfTwo("tile_n", config.getTileN(), kLanes, kLanes * config.getThreads()));
    if (config.getTileK() == kDecodedRun && region.decodesRuns(config.getRhs())) {
      HLX_TRY(requirePowerOfTwo("stages", config.getStages(), 1, std::min(config.getTileN(), kMaxUnrolled)));
      HLX_TRY(requireRange("staged_runs", config.getStagedRuns(), 1, kMaxUnrolled));
      return require(config.getThreads() * config.getStages() >= 4 * config.getTileN(),
                     "each column needs four threads");
    }
    HLX_TRY(requireRange("tile_k", config.getTileK(), kLanes, kLanes));
    return requireRange("stages", config.getStages(), 1, kMaxUnrolled);
  }

  /// Each thread brings the same number of `unit` elements of each operand's tile into shared memory.
  static Status checkStaging(MatmulConfigAttr config, int64_t unit) {
    HLX_TRY(requireRange("stages", config.getStages(), config.getEngine() == Engine::Registers ? 2 : 1, 2));
    for (int64_t outer : {config.getTileM(), config.getTileN()})
      if (outer * config.getTileK() % (config.getHalves() * unit * config.getThreads()) != 0)
        return Status::error("each operand's tile must hold a multiple of ", unit, " elements for each thread");
    return {};
  }

  static Status checkRegisters(MatmulConfigAttr config, const ProductRegion &region) {
    int64_t perWord = region.isInt8() ? 4 : 1;
    HLX_TRY(requireRange("threads", config.getThreads(), 256, 256));
    HLX_TRY(requireMultiple("tile_m", config.getTileM(), 64, 256));
    HLX_TRY(requireMultiple("tile_n", config.getTileN(), 64, 256));
    HLX_TRY(requireMultiple("tile_k", config.getTileK(), kLanes * perWord, kMaxUnrolled * perWord));
    return checkStaging(config, kLanes * perWord);
  }

  static Status checkMatrixTile(MatmulConfigAttr config, bool takesAnyHeight) {
    HLX_TRY(takesAnyHeight ? requireMultiple("tile_m", config.getTileM(), 16, kMaxTile)
                           : requirePowerOfTwo("tile_m", config.getTileM(), 16, kMaxTile));
    HLX_TRY(requirePowerOfTwo("tile_n", config.getTileN(), 16, kMaxTile));
    return requirePowerOfTwo("tile_k", config.getTileK(), 16, kMaxTile);
  }

  Status checkSubgroupMatrices(MatmulConfigAttr config, bool takesAnyHeight, bool isInt8) const {
    HLX_TRY(require(!shapes.empty(), "the target has no matrix units"));
    HLX_TRY(checkMatrixTile(config, takesAnyHeight));
    int64_t perPack = isInt8 ? kPackBytes : kPackElements;
    HLX_TRY(checkStaging(config, perPack));
    HLX_TRY(require(config.getHalves() == 1 || config.getTileK() == 8 * perPack, "two halves need steps of 128 bytes"));
    int64_t longestRow = std::max(isLeftDepthMajor(config.getLhs()) ? config.getTileM() : config.getTileK(),
                                  isRightDepthMajor(config.getRhs()) ? config.getTileN() : config.getTileK());
    HLX_TRY(require(longestRow <= perPack * config.getThreads(), "the threads must cover a row of each tile"));
    HLX_TRY(require(config.getSubgroupsAcross() && size_t(config.getSubgroupsAcross().size()) == shapes.size(),
                    "subgroups_across needs a number for each matrix shape"));
    for (auto [shape, across] : llvm::zip(shapes, config.getSubgroupsAcross().asArrayRef())) {
      int64_t teams = teamsOfTile(shape, config.getTileM(), config.getTileN(), config.getThreads());
      int64_t subgroups = config.getThreads() / (teams * shape.getSubgroup());
      HLX_TRY(requirePowerOfTwo("subgroups_across", across, 1, subgroups));
      HLX_TRY(require(!isInt8 || shape.getInt8K() > 0, "each matrix shape needs an int8_k"));
      // The operands of one slice of K are read while those of another are multiplied.
      int64_t leastDepth =
          2 * teams * config.getHalves() * (isInt8 ? std::max(shape.getInt8K(), perPack) : shape.getK());
      if (config.getTileM() * across / subgroups < shape.getM() || config.getTileN() / across < shape.getN() ||
          config.getTileK() < leastDepth)
        return Status::error("each subgroup of ", shape.getSubgroup(), " threads needs at least ", shape.getM(), "x",
                             shape.getN(), "x", leastDepth, " of the tile");
      HLX_TRY(require(config.getTileM() * across % (subgroups * shape.getM()) == 0,
                      "each subgroup must get whole matrices of the tile's rows"));
      HLX_TRY(require(config.getTileM() * across % (subgroups * shape.getM() * config.getStripMatrices()) == 0,
                      "strip_matrices must divide a subgroup's matrices"));
    }
    return {};
  }

  static Status checkTensorAddressing(MatmulConfigAttr config, const ProductRegion &region) {
    HLX_TRY(require(region.isAddressable(config.getLhs(), config.getRhs()),
                    "tensor_addressing needs coopmat2, no groups, and strided bf16 operands in the order given"));
    HLX_TRY(checkMatrixTile(config, false));
    return requireRange("stages", config.getStages(), 1, kMaxUnrolled);
  }

  static Status checkRowPrologue(MatmulConfigAttr config, const ProductRegion &region) {
    RowPrologueAttr prologue = config.getPrologue();
    HLX_TRY(require(bool(prologue) == region.hasRowPrologue, "prologue goes with a reduction before the product"));
    if (!prologue)
      return {};
    HLX_TRY(require(config.getLhs() == LoadOrder::RowMajor, "a prologue gives lhs in row_major order"));
    HLX_TRY(requirePowerOfTwo("threads_per_row", prologue.getThreadsPerRow(), 1, config.getThreads()));
    HLX_TRY(require(config.getTileM() * prologue.getThreadsPerRow() % config.getThreads() == 0,
                    "the tile's rows must occupy all threads equally"));
    HLX_TRY(requireRange("vectors_in_flight", prologue.getVectorsInFlight(), 1, kMaxUnrolled));
    return require(!prologue.getKeepsRows() ||
                       (config.getEngine() == Engine::SubgroupMatrices && region.depth % kPackElements == 0),
                   "keeps_rows needs subgroup_matrices, and a K that is a multiple of 8");
  }

  Status checkDecoding() const {
    HLX_ASSIGN(auto config, expect<DecodingConfigAttr>());
    HLX_TRY(require(bool(context.find<AttentionOp>()), "a gradient takes two #hlx_config.attention"));
    int64_t fewest = AttentionSize::of(context.find<AttentionOpInterface>()).fewestDecodingThreads();
    HLX_TRY(requirePowerOfTwo("threads", config.getThreads(), fewest, maxThreads));
    // Two threads share each key.
    return requireMultiple("keys_per_part", config.getKeysPerPart(), config.getThreads() / 2,
                           context.device.getSharedBytes() / 4);
  }

  Status checkAttention() const {
    if (context.find<AttentionGradOp>() && storesScoreGrads(context))
      return checkStoredScoreGrads();
    SmallVector<AttentionPass, 2> passes = passesOf(context.find<AttentionOpInterface>());
    HLX_TRY(expect<AttentionConfigAttr>(passes.size()).status());
    for (size_t dispatch = 0; dispatch < passes.size(); ++dispatch)
      HLX_TRY(checkAttentionPass(context.config<AttentionConfigAttr>(dispatch)));
    return {};
  }

  Status checkStoredScoreGrads() const {
    auto keys = dyn_cast<AttentionConfigAttr>(context.configs().front());
    HLX_TRY(require(context.configs().size() == 2 && keys && keys.getEngine() == Engine::SubgroupMatrices,
                    "a product for the queries follows one #hlx_config.attention on subgroup_matrices"));
    HLX_TRY(checkAttentionPass(keys));
    auto product = context.config<MatmulConfigAttr>(1);
    HLX_TRY(require(product.getEngine() == Engine::SubgroupMatrices && product.getLhs() == LoadOrder::ColumnMajor &&
                        product.getRhs() == LoadOrder::RowMajor,
                    "the product for the queries takes subgroup_matrices, with lhs column_major and rhs row_major"));
    AttentionSize size = AttentionSize::of(context.find<AttentionOpInterface>());
    HLX_TRY(require(ScoreGradLayout{size}.elements() <= ScoreGradLayout::kMostElements,
                    "the gradient of the scores must fit 2 GiB"));
    HLX_TRY(requireRange("band", product.getBand(), 1, size.batch * size.heads));
    HLX_TRY(requireRange("halves", product.getHalves(), 1, 2));
    HLX_TRY(requireRange("strip_matrices", product.getStripMatrices(), 1, 1));
    HLX_TRY(checkThreads(product.getThreads()));
    return checkSubgroupMatrices(product, false, false);
  }

  Status checkAttentionPass(AttentionConfigAttr config) const {
    ArrayRef<int64_t> threads = config.getThreads().asArrayRef();
    int64_t own = config.getOwn();
    AttentionSize size = AttentionSize::of(context.find<AttentionOpInterface>());
    bool isOnMatrices = config.getEngine() == Engine::SubgroupMatrices;
    HLX_TRY(require(isOnMatrices || config.getEngine() == Engine::Registers,
                    "attention takes the engine registers or subgroup_matrices"));
    HLX_TRY(require(isOnMatrices || !context.find<ReductionOpInterface>(),
                    "only subgroup_matrices sums columns or rounds rows"));
    HLX_TRY(requireRange("band", config.getBand(), 1, size.batch * size.heads));
    HLX_TRY(requireRange("pieces", config.getPieces(), 1, isOnMatrices && !config.getFewRegisters() ? 4 : 1));
    HLX_TRY(requirePowerOfTwo("own", own, 16, kMaxTile));
    if (config.getEngine() == Engine::Registers) {
      HLX_TRY(requirePowerOfTwo("other", config.getOther(), 4, kMaxUnrolled));
      HLX_TRY(require(threads.size() == 1 && (threads.front() == 4 * own || threads.front() == 8 * own),
                      "threads must be four or eight for each own row"));
      int64_t lanes = threads.front() / own, head = size.paddedHead();
      HLX_TRY(require(config.getOther() >= lanes && head % (kLanes * lanes) == 0,
                      "the threads of a row must share its vectors and the other rows equally"));
      return checkThreads(threads.front());
    }

    HLX_TRY(require(!shapes.empty(), "the target has no matrix units"));
    HLX_TRY(require(threads.size() == shapes.size(), "threads needs a number for each matrix shape"));
    HLX_TRY(requirePowerOfTwo("other", config.getOther(), 16, kMaxTile));
    for (auto [shape, count] : llvm::zip(shapes, threads)) {
      int64_t forOneMatrixEach = own / shape.getM() * shape.getSubgroup();
      HLX_TRY(requirePowerOfTwo("threads", count, shape.getSubgroup(), maxThreads));
      if (config.getFewRegisters())
        HLX_TRY(require(count >= forOneMatrixEach && std::min(count / own, shape.getSubgroup()) <= config.getOther(),
                        "each matrix of own rows needs a subgroup, and each thread of a row one of the other rows"));
      else
        HLX_TRY(require(count <= forOneMatrixEach && count >= config.getOther(),
                        "each subgroup must own whole matrices, and each of the other rows needs a thread"));
    }
    return {};
  }

  const KernelContext &context;
  int64_t maxThreads;
  SmallVector<MatrixShapeAttr> shapes;
};

} // namespace

Status checkConfig(const KernelContext &context) { return ConfigChecker(context).run(); }

} // namespace hlx
