// Flash attention and its gradients.
#include "compiler/backend/codegen/AttentionRounding.h"
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/MatrixOperands.h"

namespace hlx {
namespace {

/// Whether the pass walks the tensor's tiles, as the `other` of attention_tiles.glsl.
bool isWalked(const HeadTensor &tensor, AttentionPass pass) {
  return pass == AttentionPass::KeyGrad ? tensor.name == "Query" || tensor.name == "OutputGrad"
                                        : tensor.name == "Key" || tensor.name == "Value";
}

class AttentionGenerator {
public:
  explicit AttentionGenerator(const KernelContext &context)
      : context(context), op(context.find<AttentionOpInterface>()), size(AttentionSize::of(op)),
        head(size.paddedHead()), rows(size.batch * size.heads * size.queries) {}

  KernelCode run() {
    if (auto decoding = dyn_cast<DecodingConfigAttr>(context.configs().front()))
      return alongCache(decoding);
    KernelCode code;
    if (isa<AttentionGradOp>(op))
      addScratch(code, 2 * rows);
    if (storesScoreGrads(context)) {
      scoreGrads = {Slot::Scratch, 1, operandType(context.target(), op->getContext()),
                    ScoreGradLayout{size}.elements()};
      code.scratchBytes.push_back(2 * scoreGrads.size);
    }
    if (context.find<QuantizeRowsOp>())
      arrivals = addArrivalCounters(context, code);
    if (storesScoreGrads(context)) {
      code.dispatches.insert(code.dispatches.end(),
                             {findDeltas(), tiled(AttentionPass::KeyGrad, context.config<AttentionConfigAttr>(0)),
                              multiplyScoreGrads(context.config<MatmulConfigAttr>(1))});
      return code;
    }
    for (auto [dispatch, pass] : llvm::enumerate(passesOf(op)))
      code.dispatches.push_back(tiled(pass, context.config<AttentionConfigAttr>(dispatch)));
    return code;
  }

private:
  void addScratch(KernelCode &code, int64_t floats) {
    scratch = {Slot::Scratch, 0, mlir::Float32Type::get(op->getContext()), floats};
    code.scratchBytes.push_back(4 * floats);
  }

  /// The forward pass has two products, and each backward pass computes both again before its own one or two.
  int64_t flopsOf(AttentionPass pass) {
    int64_t products = pass == AttentionPass::Forward ? 2 : pass == AttentionPass::QueryGrad ? 3 : 4;
    return products * op.countVisiblePairs() * (size.querySize + size.valueSize);
  }

  /// The sizes, the mask and the hooks of attention_scores.glsl.
  void describeScores(Shader &shader, Emitter &emitter) {
    shader.constants({{"QUERIES", size.queries}, {"KEYS", size.keys}, {"HEADS", size.heads}});
    shader.constants({{"KEY_HEADS", size.keyHeads}, {"QUERY_SIZE", size.querySize}, {"VALUE_SIZE", size.valueSize}});
    shader.constants({{"HEAD", head}, {"BATCH", size.batch}});
    auto defineBound = [&](const std::string &name, std::optional<int64_t> bound) {
      constexpr int64_t kUnbounded = 1 << 29;
      shader.define(name, joined("(", std::clamp(bound.value_or(kUnbounded), -kUnbounded, kUnbounded), ")"));
      shader.flag("HAS_" + name, bound.has_value());
    };
    defineBound("AHEAD", op.getAhead());
    defineBound("BEHIND", op.getBehind());
    shader.define("SCALE", floatLiteral(op.getScale()));
    shader.define("SOFTCAP", floatLiteral(op.getSoftcap().value_or(0)));
    shader.flag("HAS_BIAS", bool(op.getBias()));
    shader.flag("HAS_FIRST_KEY", bool(op.getFirstKey()));

    auto valueOr = [&](Value value, const Index &flat, const char *otherwise) {
      return value ? emitter.value(value, flat).text : otherwise;
    };
    Index score = HookAxes::rowMajor({size.batch, size.heads, size.queries, size.keys}).flat();
    emitter.returnFromHook("float loadBias(uint i0, uint i1, uint i2, uint i3)", valueOr(op.getBias(), score, "0.0"));
    Index query = HookAxes::rowMajor({size.batch, size.queries}).flat();
    emitter.returnFromHook("int loadFirstKey(uint i0, uint i1)", valueOr(op.getFirstKey(), query, "0"));
    Index example = Index::variable("example", size.batch);
    Value position = op.getPosition();
    emitter.returnFromHook("int loadPosition(uint example)",
                           position ? emitter.value(position, example % sizeOf(position)).text : "0");
    emitter.returnFromHook("float loadDropoutRate()", valueOr(op.getDropoutRate(), 0, "0.0"));
    emitter.returnFromHook("uint loadRandomKey(uint example)",
                           op.getRandomKey() ? emitter.randomKey(op.getRandomKey(), op.getStream(), example) : "0u");
  }

  /// Hooks for the two numbers that each query has in `log_sum`, and in the scratch between the backward passes.
  void describeRowTerms(Shader &shader, Emitter &emitter, AttentionPass pass) {
    Index row = HookAxes::rowMajor({size.batch, size.heads, size.queries}).flat();
    auto storeHook = [&](const char *name, const Memory &memory) {
      emitter.line(joined("F32x2Out(", shader.bind(memory, true), ").at[", row.text(), "] = terms;"));
      emitter.finishHook(joined("void ", name, "(uint i0, uint i1, uint i2, vec2 terms)"));
    };
    if (pass == AttentionPass::Forward)
      return storeHook("storeLogSum", context.result(positionOfResult(context, op.getLogSum())));
    std::string first = emitter.value(op.getLogSum(), row * 2).text;
    std::string second = emitter.value(op.getLogSum(), row * 2 + 1).text;
    emitter.returnFromHook("vec2 loadLogSum(uint i0, uint i1, uint i2)", joined("vec2(", first, ", ", second, ")"));
    if (pass == AttentionPass::QueryGrad)
      return storeHook("storeRowTerms", scratch);
    emitter.returnFromHook("vec2 loadRowTerms(uint i0, uint i1, uint i2)",
                           joined("F32x2In(", shader.bind(scratch, false), ").at[", row.text(), "]"));
  }

  /// The sizes of attention_score_grads.glsl, and the ways to its memory.
  void describeScoreGrads(Shader &shader, Emitter &emitter, bool isWrite) {
    shader.constant("BLOCK_QUERIES", ScoreGradLayout::kBlockQueries);
    shader.constant("PADDED_KEYS", ScoreGradLayout{size}.paddedKeys());
    shader.define("SCORE_GRAD_PACKS",
                  joined(isWrite ? "U32x4Out(" : "U32x4In(", shader.bind(scoreGrads, isWrite), ").at"));
    if (!isWrite)
      return;
    shader.defineIf("STORES_SCORE_GRADS", true);
    emitter.store(scoreGrads, Index::variable("place", scoreGrads.size), {"value", scoreGrads.element});
    emitter.finishHook("void storeScoreGrad(uint place, float value)");
  }

  /// The column sum that the kernel takes of one of its results, or null.
  ReduceOp partialSumsOf(Value result) const {
    for (ReduceOp sum : context.columnSums())
      if (attentionGradSummedBy(sum) == result)
        return sum;
    return {};
  }

  /// `loadNAME` or `storeNAME`. In a kernel with column sums, also `storeNAMESums`.
  void emitTensorHook(Shader &shader, Emitter &emitter, const HeadTensor &tensor, const HookAxes &axes) {
    if (!tensor.isWritten)
      return emitVectorLoad(emitter, "load" + tensor.name, tensor.value, axes);
    Stores stores{{positionOfResult(context, tensor.value)}};
    std::string sumsHook = joined("store", tensor.name, "Sums");
    if (ReduceOp sum = partialSumsOf(tensor.value)) {
      stores.columnTerms = {tensor.value};
      Dims sizes = axes.sizes;
      sizes[1] = ceilDiv(sizes[1], kRowsOfAttentionSum);
      emitPartialSumStore(shader, emitter, sumsHook, sum, HookAxes::rowMajor(sizes));
    } else if (!context.columnSums().empty()) {
      emitter.finishHook(joined("void ", sumsHook, "(", axes.parameters("nthVector"), ", vec4 value)"));
    }
    emitVectorStore(emitter, "store" + tensor.name, tensor.value, stores, axes);
  }

  /// A workgroup owns a tile of queries, or of keys for their gradients, and walks the tiles of the other.
  DispatchCode tiled(AttentionPass pass, AttentionConfigAttr config) {
    Shader shader(context);
    Emitter emitter(shader);
    shader.code.stage = pass == AttentionPass::Forward ? "" : passName(pass);
    shader.code.flops = flopsOf(pass);
    shader.specialize("attention_sizes.glsl", {config.getOwn(), config.getOther(), config.getFewRegisters(),
                                               config.getBand(), config.getPieces()});
    describeScores(shader, emitter);
    describeRowTerms(shader, emitter, pass);
    shader.require(plan::Feature::SubgroupOperations);
    declarePartialSums(shader, context.columnSums().empty() ? 0 : 1);
    if (storesScoreGrads(context))
      describeScoreGrads(shader, emitter, true);
    else if (arrivals && pass == passesOf(op).back())
      describeRounding(shader, *arrivals, config.getThreads());

    int64_t tiles = pass == AttentionPass::KeyGrad ? size.keyHeads * ceilDiv(size.keys, config.getOwn())
                                                   : size.heads * ceilDiv(size.queries, config.getOwn());
    int64_t workgroups = size.batch * tiles * config.getPieces();
    if (config.getEngine() == Engine::Registers)
      return inFloats(shader, emitter, pass, config, workgroups);
    shader.useMatrices();
    for (auto [shape, threads] : llvm::enumerate(config.getThreads().asArrayRef()))
      shader.launchForShape(shape, workgroups, threads);
    return config.getFewRegisters() ? withRowsInSharedMemory(shader, emitter, pass, config)
                                    : withRowsInRegisters(shader, emitter, pass, config);
  }

  DispatchCode inFloats(Shader &shader, Emitter &emitter, AttentionPass pass, AttentionConfigAttr config,
                        int64_t workgroups) {
    for (const HeadTensor &tensor : tensorsOf(op, pass))
      emitTensorHook(shader, emitter, tensor, tensor.axes());
    int64_t threads = config.getThreads()[0];
    shader.code.sharedBytes = 8 * config.getOther() * head;
    shader.launch(workgroups, threads);
    // The threads of a row must be in one subgroup, and only four are sure to be.
    if (int64_t rowLanes = threads / config.getOwn(); rowLanes > 4)
      shader.code.variants.front().subgroup_size = rowLanes;
    return shader.finish(joined("attention_", passName(pass).str(), ".glsl"), "attention_tiles_registers.glsl");
  }

  DispatchCode withRowsInSharedMemory(Shader &shader, Emitter &emitter, AttentionPass pass,
                                      AttentionConfigAttr config) {
    for (const HeadTensor &tensor : tensorsOf(op, pass)) {
      if (isWalked(tensor, pass))
        emitPackLoads(shader, emitter, tensor.name, tensor.value,
                      tensor.axes().tiledBy({1, config.getOther(), 1, head}));
      else
        emitTensorHook(shader, emitter, tensor, tensor.axes());
    }
    shader.code.sharedBytes += sharedTileBytes(config.getOwn(), config.getOther(), head);
    return shader.finish(joined("attention_", passName(pass).str(), ".glsl"), "attention_tiles_shared.glsl");
  }

  DispatchCode withRowsInRegisters(Shader &shader, Emitter &emitter, AttentionPass pass, AttentionConfigAttr config) {
    constexpr int64_t kWidthUnit = 16;
    shader.constant("QUERY_WIDTH", roundUp(size.querySize, kWidthUnit));
    shader.constant("VALUE_WIDTH", roundUp(size.valueSize, kWidthUnit));
    shader.defineIf("IS_UNROLLED", config.getUnrolled());
    for (const HeadTensor &tensor : tensorsOf(op, pass)) {
      int64_t rows = isWalked(tensor, pass) ? config.getOther() : config.getOwn();
      if (tensor.isWritten)
        emitTensorHook(shader, emitter, tensor, tensor.axes().tiledBy({1, rows, 1, kWidthUnit * config.getPieces()}));
      else
        emitPackLoads(shader, emitter, tensor.name, tensor.value, tensor.axes().tiledBy({1, rows, 1, kWidthUnit}));
    }
    shader.code.sharedBytes += matrixTileBytes(size, config.getOwn(), config.getOther());
    return shader.finish(joined("attention_matrices_", passName(pass).str(), ".glsl"));
  }

  DispatchCode findDeltas() {
    // No subgroup that multiplies matrices is smaller than a row's lanes.
    constexpr int64_t kThreads = 256, kRowLanes = 8;
    Shader shader(context);
    Emitter emitter(shader);
    shader.code.stage = "deltas";
    describeScores(shader, emitter);
    describeRowTerms(shader, emitter, AttentionPass::QueryGrad);
    for (const HeadTensor &tensor : tensorsOf(op, AttentionPass::QueryGrad))
      if (StringRef(tensor.name).starts_with("Output"))
        emitTensorHook(shader, emitter, tensor, tensor.axes().tiledBy({1, 1, 1, kLanes * kRowLanes}));
    shader.constant("ROW_LANES", kRowLanes);
    shader.require(plan::Feature::SubgroupOperations);
    for (size_t shape = 0; shape < context.device.getMatrixShapes().size(); ++shape)
      shader.launchForShape(shape, ceilDiv(rows * kRowLanes, kThreads), kThreads);
    return shader.finish("attention_deltas.glsl");
  }

  DispatchCode multiplyScoreGrads(MatmulConfigAttr config) {
    int64_t tileM = config.getTileM(), tileN = config.getTileN(), tileK = config.getTileK();
    Shader shader(context);
    Emitter emitter(shader);
    shader.code.stage = passName(AttentionPass::QueryGrad);
    shader.code.flops = 2 * op.countVisiblePairs() * size.querySize;
    shader.specialize("matmul_sizes.glsl", {tileM, tileN, tileK, config.getStages(), config.getBand()});
    shader.useMatrices();
    describeScores(shader, emitter);
    describeScoreGrads(shader, emitter, false);
    declarePartialSums(shader, context.columnSums().empty() ? 0 : 1);
    if (arrivals)
      describeRounding(shader, *arrivals, config.getThreads());
    HeadTensor key{"Key", op.getKey()}, result{"QueryGrad", cast<AttentionGradOp>(*op).getQueryGrad(), true};
    emitPackLoads(shader, emitter, key.name, key.value, key.axes().tiledBy({1, tileK, 1, tileN}));
    emitTensorHook(shader, emitter, result, result.axes().tiledBy({1, tileM, 1, tileN}));
    int64_t tiles = ceilDiv(size.queries, tileM) * ceilDiv(size.querySize, tileN);
    launchOnSubgroupMatrices(shader, config, size.batch * size.heads * tiles,
                             packsOfStagedOperands(config, kPackElements));
    return shader.finish("attention_query_product.glsl");
  }

  /// Few queries cannot fill the GPU, so the keys are cut into parts, whose results a second dispatch merges.
  KernelCode alongCache(DecodingConfigAttr config) {
    int64_t threads = config.getThreads(), partKeys = config.getKeysPerPart(), parts = ceilDiv(size.keys, partKeys);
    KernelCode code;
    addScratch(code, rows * parts * (head + 4));
    for (bool merges : {false, true}) {
      Shader shader(context);
      Emitter emitter(shader);
      describeScores(shader, emitter);
      if (merges)
        describeRowTerms(shader, emitter, AttentionPass::Forward);
      for (const HeadTensor &tensor : tensorsOf(op, AttentionPass::Forward)) {
        if (merges && tensor.isWritten)
          emitTensorHook(shader, emitter, tensor, tensor.axes());
        if (!merges && !tensor.isWritten)
          emitTensorHook(shader, emitter, tensor,
                         tensor.axes().tiledBy({1, tensor.name == "Query" ? 1 : partKeys, 1, head}));
      }
      shader.define("PARTIALS", joined(merges ? "F32x4In(" : "F32x4Out(", shader.bind(scratch, !merges), ").at"));
      shader.constants({{"PARTS", parts}, {"PART_KEYS", partKeys}, {"MAX_THREADS", threads}});
      shader.require(plan::Feature::SubgroupOperations);
      shader.code.stage = merges ? "merge" : "";
      shader.code.flops = merges ? 0 : flopsOf(AttentionPass::Forward);
      shader.code.sharedBytes = 4 * partKeys + 36 * threads;
      shader.launch(merges ? rows : rows * parts, threads);
      code.dispatches.push_back(shader.finish(merges ? "attention_cache_merge.glsl" : "attention_cache_part.glsl"));
    }
    return code;
  }

  const KernelContext &context;
  AttentionOpInterface op;
  AttentionSize size;
  int64_t head;
  /// The queries of all examples and heads.
  int64_t rows;
  Memory scratch{}, scoreGrads{};
  /// Only if the kernel rounds its results.
  std::optional<Memory> arrivals;
};

} // namespace

KernelCode generateAttention(const KernelContext &context) { return AttentionGenerator(context).run(); }

} // namespace hlx
