// Products. The GLSL is in skeletons/matmul_*.glsl and matvec*.glsl, which name the hooks and sizes that they expect.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/MatrixOperands.h"
#include "compiler/backend/codegen/Skeletons.h"
#include "compiler/backend/target/GraphQueries.h"

namespace hlx {
namespace {

HookAxes inTiles(const MatrixOperand &operand, int64_t outer, int64_t depth) {
  return operand.isDepthMajor ? operand.axes.tiledBy({1, depth, outer}) : operand.axes.tiledBy({1, outer, depth});
}

/// Of an operand's tile in shared memory, whose rows are padded against bank conflicts.
int64_t stagedPacks(bool isDepthMajor, int64_t outer, int64_t depth, int64_t perPack = kPackElements) {
  return isDepthMajor ? depth * (outer / perPack + 1) : outer * (depth / perPack + 1);
}

class MatmulGenerator {
public:
  explicit MatmulGenerator(const KernelContext &context)
      : context(context), config(context.config<MatmulConfigAttr>()), region(context), size(region.size),
        lhs(region.lhs(config.getLhs())), rhs(region.rhs(config.getRhs())), tileM(config.getTileM()),
        tileN(config.getTileN()), tileK(config.getTileK()), threads(config.getThreads()),
        workgroups(size.batch * ceilDiv(size.m, tileM) * ceilDiv(size.n, tileN)), shader(context), emitter(shader) {}

  DispatchCode run() {
    shader.code.flops = context.find<CostOpInterface>().countFlops();
    shader.constants({{"M", size.m}, {"N", size.n}, {"K", region.depth}});
    describeTile();
    shader.defineIf("TRANSPOSED", region.isTransposed());
    shader.flag("A_DEPTH_MAJOR", lhs.isDepthMajor);
    shader.flag("B_DEPTH_MAJOR", rhs.isDepthMajor);
    if (config.getPrologue())
      emitRowPrologue(config.getPrologue());
    emitGroups();
    if (region.isInt8())
      emitScales();

    switch (config.getEngine()) {
    case Engine::Matvec:
      shader.require(plan::Feature::SubgroupOperations);
      return tileK == kDecodedRun ? byRuns() : inFloats("matvec.glsl", 16 * threads);
    case Engine::Registers:
      return region.isInt8() ? byDotProducts() : inRegisters();
    case Engine::SubgroupMatrices:
      return onSubgroupMatrices();
    case Engine::TensorAddressing:
      return byTensorAddressing();
    }
    llvm_unreachable("unknown engine");
  }

private:
  Value sums() const { return region.op->getResult(0); }

  /// Only some engines have other tiles on other GPUs.
  void describeTile() {
    if (config.getEngine() == Engine::Registers || config.getEngine() == Engine::SubgroupMatrices)
      return shader.specialize("matmul_sizes.glsl", {tileM, tileN, tileK, config.getStages(), config.getBand()});
    shader.constants({{"TILE_M", tileM}, {"TILE_N", tileN}, {"TILE_K", tileK}});
    shader.constants({{"STAGES", config.getStages()}, {"BAND", config.getBand()}});
  }

  /// The statistics of the tile's rows stay in shared memory, where the loads of the left operand find them.
  void emitRowPrologue(RowPrologueAttr prologue) {
    shader.defineIf("ROW_PROLOGUE", true);
    DenseMap<Operation *, std::string> arrays;
    for (auto [index, reduce] : llvm::enumerate(context.body().getOps<ReduceOp>())) {
      std::string array = arrays[reduce] = joined("statistic", index);
      Type element = elementOf(reduce);
      shader.addHook(joined("shared ", Expression{"", element}.type(), " ", array, "[TILE_M];"));
      shader.code.sharedBytes += 4 * tileM;
      emitter.bind(reduce, [array, element](const Index &row) {
        return Expression{joined(array, "[ROW_IN_TILE(", row.text(), ")]"), element};
      });
    }

    RowWork work{size.m, region.depth, prologue.getThreadsPerRow(), prologue.getVectorsInFlight(),
                 region.prologueResults};
    work.onReduced = [&](Emitter &row, ReduceOp reduce, const Expression &total) {
      row.line(joined("KEEP_STATISTIC(", arrays[reduce], ", ", total.text, ");"));
    };
    if (prologue.getKeepsRows()) {
      int64_t rows = std::min(tileM, size.m);
      shader.constant("KEPT_ROWS", rows);
      shader.code.sharedBytes += 2 * rows * region.depth;
      work.onVector = [&](Emitter &row, const Index &flat, const std::string &condition) {
        std::string vector = row.value(lhs.value, flat).asVector().text;
        Index place = flat.atLane(0) % region.depth / kLanes;
        row.lineIf(condition, joined("KEEP_VECTOR(", place.text(), ", ", vector, ");"));
      };
    }
    shader.addHook(skeletonText("matmul_row_prologue.glsl"));
    shader.code.sharedBytes += emitRowHook(shader, work, threads);
  }

  void emitGroups() {
    if (Value bounds = region.bounds()) {
      shader.constants({{"GROUPS", sizeOf(bounds) - 1}, {"GROUP_ALIGNMENT", GroupedMatmulOp::kAlignment}});
      shader.defineIf("GROUPS_OF_ROWS", !region.hasGroupsOfDepth());
      shader.defineIf("GROUPS_OF_DEPTH", region.hasGroupsOfDepth());
      emitter.returnFromHook("int loadGroupBound(uint i0)",
                             emitter.value(bounds, Index::variable("i0", sizeOf(bounds))).text);
    }
    shader.addHook(skeletonText("matmul_groups.glsl"));
  }

  void emitScales() {
    shader.defineIf("INT8", true);
    emitVectorLoad(emitter, "loadRowScales", region.fused.getLhsScales(), HookAxes::rowMajor(size.m));
    emitVectorLoad(emitter, "loadColumnScales", region.fused.getRhsScales(), HookAxes::rowMajor(size.n));
    shader.code.sharedBytes += 4 * (tileM + tileN);
  }

  /// Returns the packs of shared memory that the second product needs.
  int64_t emitThinProduct(ThinOperandsAttr orders) {
    int64_t step = region.thinDepth() > 16 ? 32 : 16;
    MatrixOperand left = region.thinLhs(orders.getLhs()), right = region.thinRhs(orders.getRhs());
    shader.constants({{"THIN_K", region.thinDepth()}, {"THIN_STEP", step}});
    shader.flag("C_DEPTH_MAJOR", left.isDepthMajor);
    shader.flag("D_DEPTH_MAJOR", right.isDepthMajor);
    emitPackLoads(shader, emitter, "C", left.value, inTiles(left, tileM, step));
    emitPackLoads(shader, emitter, "D", right.value, inTiles(right, tileN, step));
    return stagedPacks(left.isDepthMajor, tileM, step) + stagedPacks(right.isDepthMajor, tileN, step);
  }

  /// The matrix-vector skeleton keeps all coordinates inside the operands.
  HookAxes tiled(const MatrixOperand &operand, int64_t outer) const {
    if (config.getEngine() == Engine::Matvec)
      return operand.axes.tiledBy({1, 1, kLanes});
    return inTiles(operand, outer, tileK);
  }

  DispatchCode inFloats(StringRef skeleton, int64_t sharedBytes) {
    emitVectorLoad(emitter, "loadA", lhs.value, tiled(lhs, tileM));
    emitVectorLoad(emitter, "loadB", rhs.value, tiled(rhs, tileN));
    emitVectorStore(emitter, "storeResult", sums(), {region.epilogueResults}, region.output);
    shader.code.sharedBytes += sharedBytes;
    shader.launch(workgroups, threads);
    return shader.finish(skeleton);
  }

  DispatchCode inRegisters() {
    bool isPacked = elementOf(lhs.value).isF16() && elementOf(rhs.value).isF16();
    shader.defineIf("PACKED_F16", isPacked);
    if (isPacked)
      shader.require(plan::Feature::Float16 | plan::Feature::Storage16);
    return inFloats("matmul_registers.glsl", (isPacked ? 2 : 4) * tileK * (tileM + tileN + 8));
  }

  DispatchCode byRuns() {
    emitVectorLoad(emitter, "loadA", lhs.value, tiled(lhs, tileM));
    emitVectorLoad(emitter, "loadB", rhs.value, rhs.axes.inRunsOf(tileK).tiledBy({1, 1, 1, tileK}));
    emitVectorStore(emitter, "storeResult", sums(), {region.epilogueResults}, region.output);
    int64_t threadsDown = threads * config.getStages() / tileN;
    shader.constant("ROUNDS", config.getStagedRuns());
    shader.code.sharedBytes += threadsDown * (4 * config.getStagedRuns() * (tileK + kLanes) + tileN);
    shader.launch(workgroups, threads);
    return shader.finish("matvec_runs.glsl");
  }

  DispatchCode byDotProducts() {
    shader.require(plan::Feature::IntegerDotProduct);
    emitPackLoads(shader, emitter, "A", lhs.value, tiled(lhs, tileM));
    emitPackLoads(shader, emitter, "B", rhs.value, tiled(rhs, tileN));
    emitVectorStore(emitter, "storeResult", sums(), {region.epilogueResults}, region.output);
    shader.code.sharedBytes += tileK * (tileM + tileN + 8);
    shader.launch(workgroups, threads);
    return shader.finish("matmul_registers.glsl");
  }

  /// Returns the packs of shared memory that the loop on subgroup matrices then needs.
  int64_t describeRightOperand() {
    if (!region.readsFragments()) {
      emitPackLoads(shader, emitter, "B", rhs.value, tiled(rhs, tileN));
      return packsOfStagedOperands(config, elementsInPack(lhs.value));
    }
    shader.define("FRAGMENTS", shader.bind(context.operand(cast<mlir::BlockArgument>(rhs.value)), false));
    return config.getStages() * stagedPacks(lhs.isDepthMajor, tileM, tileK, elementsInPack(lhs.value));
  }

  /// Returns the terms of each.
  SmallVector<Value> emitPartialSums() {
    SmallVector<ReduceOp> columnSums = context.columnSums();
    declarePartialSums(shader, std::ssize(columnSums));
    HookAxes axes = HookAxes::rowMajor({size.batch, size.m / kRowsOfProductSum, size.n});
    std::string stores;
    for (auto [index, sum] : llvm::enumerate(columnSums)) {
      emitPartialSumStore(shader, emitter, joined("storePartialSum", index), sum,
                          axes.tiledBy({1, tileM / kRowsOfProductSum, tileN}));
      stores += joined("storePartialSum", index, "(batch, part, vector, partialSums[", index, "]); ");
    }
    if (!columnSums.empty())
      shader.define("STORE_PARTIAL_SUMS(batch, part, vector, partialSums)", stores);
    return llvm::map_to_vector(columnSums, [](ReduceOp sum) -> Value { return sum.getInput(); });
  }

  DispatchCode onSubgroupMatrices() {
    shader.useMatrices();
    if (region.isInt8())
      shader.require(plan::Feature::Int8Matrices);
    if (!config.getPrologue() || !config.getPrologue().getKeepsRows())
      emitPackLoads(shader, emitter, "A", lhs.value, tiled(lhs, tileM));
    int64_t packs = describeRightOperand();
    Dims tile = region.isTransposed() ? Dims{1, tileN, tileM} : Dims{1, tileM, tileN};
    Operation *root = region.unzip ? region.unzip : region.op.getOperation();
    tile.back() /= root->getNumResults();
    shader.defineIf("UNZIPS", bool(region.unzip));
    Stores stores{region.epilogueResults, emitPartialSums()};
    emitEpilogueWithFetch(shader, emitter, root->getResults(), stores, region.output.tiledBy(tile));
    if (config.getThin())
      packs = std::max(packs, emitThinProduct(config.getThin()));
    launchOnSubgroupMatrices(shader, config, workgroups, packs, region.isInt8(), region.isTransposed());
    return shader.finish("matmul_subgroup.glsl");
  }

  DispatchCode byTensorAddressing() {
    shader.useMatrices();
    shader.require(plan::Feature::CooperativeMatrix2);
    describeTensor("A", *asStrided(context, lhs.value, lhs.axes), false);
    describeTensor("B", *asStrided(context, rhs.value, rhs.axes), false);
    emitTileEpilogue();
    shader.launch(workgroups, threads);
    return shader.finish("matmul_workgroup.glsl");
  }

  /// Defines `NAME_TENSOR`, `NAME_OFFSET(batch)` and `NAME_PITCH`.
  void describeTensor(const std::string &name, const StridedTensor &tensor, bool isWrite) {
    std::string type = tensor.memory.element.isF32() ? "F32" : "BF16";
    shader.define(name + "_TENSOR", joined("Aligned", type, "(", shader.bind(tensor.memory, isWrite), ").at"));
    shader.define(name + "_OFFSET(batch)",
                  joined("(", tensor.address.offset(), "u + batch * ", tensor.stride(0), "u)"));
    shader.constant(name + "_PITCH", tensor.stride(1));
  }

  /// Whether the epilogue reads the operand in step with the product and nowhere else, so that it can load a tile of
  /// it.
  bool isTileInput(mlir::BlockArgument argument) const {
    std::optional<StridedTensor> tensor = asStrided(context.operand(argument), region.output);
    Type element = elementOf(argument);
    bool isConditional = llvm::any_of(argument.getUsers(), llvm::IsaPred<SelectOp>);
    return sizeOf(argument) == sizeOf(sums()) && (element.isF32() || element.isBF16()) && tensor &&
           tensor->hasAlignedRows(region.output) && isReadInStep(argument) && !isConditional;
  }

  /// matmul_workgroup_epilogue.glsl shows what this prints.
  void emitTileEpilogue() {
    shader.defineIf("HAS_PARTIAL_ROWS", size.m % tileM != 0);
    shader.defineIf("HAS_PARTIAL_COLUMNS", size.n % tileN != 0);
    shader.addHook(skeletonText("matmul_workgroup_epilogue.glsl"));
    auto storedAs = [](Type element) { return element.isF32() ? "float" : "Operand"; };

    std::string statements, parameters, arguments;
    for (mlir::BlockArgument argument : context.body().getArguments()) {
      if (!isTileInput(argument))
        continue;
      std::string name = joined("input", argument.getArgNumber());
      describeTensor(name, *asStrided(context.operand(argument), region.output), false);
      emitter.bind(argument, Expression{name, elementOf(argument)});
      statements += joined("LOAD_INPUT(", name, ", ", storedAs(elementOf(argument)), ") ");
      parameters += ", const in float " + name;
      arguments += ", " + name;
    }

    emitter.bind(sums(), Expression{"sum", elementOf(sums())});
    for (unsigned result : region.epilogueResults) {
      std::string name = joined("result", result);
      Memory memory = context.result(result);
      describeTensor(name, *asStrided(memory, region.output), true);
      emitter.line("uint i1 = ROW_IN_RESULT, i2 = COLUMN_IN_RESULT;");
      std::string value = emitter.value(context.results()[result], region.output.flat()).text;
      emitter.returnFromHook(joined("float ", name, "(EPILOGUE_PARAMETERS", parameters, ")"),
                             memory.element.isF32() ? value : "nearestBF16(" + value + ")");
      statements += joined("STORE_RESULT(", name, ", ", storedAs(memory.element), ") ");
    }
    shader.define("INPUTS", arguments);
    shader.define("EPILOGUE", statements);
  }

  const KernelContext &context;
  MatmulConfigAttr config;
  ProductRegion region;
  MatmulSize size;
  MatrixOperand lhs, rhs;
  int64_t tileM, tileN, tileK, threads, workgroups;
  Shader shader;
  Emitter emitter;
};

} // namespace

int64_t packsOfStagedOperands(MatmulConfigAttr config, int64_t elementsInPack) {
  int64_t depth = config.getTileK() / config.getHalves();
  return stagedPacks(isLeftDepthMajor(config.getLhs()), config.getTileM(), depth, elementsInPack) +
         stagedPacks(isRightDepthMajor(config.getRhs()), config.getTileN(), depth, elementsInPack);
}

void launchOnSubgroupMatrices(Shader &shader, MatmulConfigAttr config, int64_t workgroups, int64_t packs, bool isInt8,
                              bool isTransposed) {
  // One array, counted in packs, holds the operands' tiles and then a strip of sums for each subgroup.
  int64_t mostPacks = 0;
  for (auto [index, shape] : llvm::enumerate(shader.context.device.getShapes())) {
    int64_t across = config.getSubgroupsAcross()[index];
    int64_t ofStrips =
        stripBytes(shape, config.getThreads(), config.getTileN() / across, config.getStripMatrices(), isTransposed);
    int64_t ownPacks = std::max(packs, ofStrips / kPackBytes);
    Dims constants{across, ownPacks, config.getHalves(), config.getStripMatrices()};
    if (isInt8)
      constants.push_back(shape.getInt8K());
    shader.launchForShape(index, workgroups, config.getThreads(), constants);
    mostPacks = std::max(mostPacks, ownPacks);
  }
  shader.code.sharedBytes += kPackBytes * mostPacks;
}

KernelCode generateMatmul(const KernelContext &context) { return oneDispatch(MatmulGenerator(context).run()); }

} // namespace hlx
