// Flash attention. The backward pass is two dispatches, so that each gradient has one writer and needs no atomics.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"
#include "compiler/ir/Builder.h"

namespace hlx {
namespace {

enum class Pass { Forward, QueryGrad, KeyGrad };

class AttentionGenerator {
public:
  explicit AttentionGenerator(const KernelContext &context)
      : context(context), op(context.find<AttentionOp, AttentionGradOp>()), gradient(dyn_cast<AttentionGradOp>(op)),
        attention(gradient ? AttentionOptions::of(gradient) : AttentionOptions::of(cast<AttentionOp>(op))) {
    ArrayRef<int64_t> query = shapeOf(op->getOperand(0)), value = shapeOf(op->getOperand(2));
    std::tie(batch, queries, heads, querySize) = std::tuple(query[0], query[1], query[2], query[3]);
    std::tie(keys, keyHeads, valueSize) = std::tuple(value[1], value[2], value[3]);
    head = roundUp(std::max(querySize, valueSize), 16);
  }

  KernelCode run() {
    if (gradient) {
      scratch = scratchOf(batch * heads * queries * 2);
      return {{tiled(Pass::QueryGrad), tiled(Pass::KeyGrad)}, {4 * scratch.size}};
    }
    if (queries > kMatvecRows)
      return oneDispatch(tiled(Pass::Forward));
    return alongCache();
  }

private:
  Memory scratchOf(int64_t size) const { return {Slot::Scratch, 0, mlir::Float32Type::get(op->getContext()), size}; }

  SmallVector<std::pair<std::string, Value>> inputs(Pass pass) {
    SmallVector<std::pair<std::string, Value>> named{
        {"Query", op->getOperand(0)}, {"Key", op->getOperand(1)}, {"Value", op->getOperand(2)}};
    if (pass != Pass::Forward)
      named.emplace_back("OutputGrad", gradient.getOutputGrad());
    if (pass == Pass::QueryGrad)
      named.emplace_back("Output", gradient.getOutput());
    return named;
  }

  SmallVector<std::pair<std::string, Value>> outputs(Pass pass) {
    if (pass == Pass::KeyGrad)
      return {{"KeyGrad", gradient.getKeyGrad()}, {"ValueGrad", gradient.getValueGrad()}};
    return {{pass == Pass::Forward ? "Output" : "QueryGrad", op->getResult(0)}};
  }

  unsigned resultOf(Value value) const { return llvm::find(context.results(), value) - context.results().begin(); }

  /// The sizes, the mask and the hooks of attention_scores.glsl.
  void describeScores(Shader &shader, Emitter &emitter) {
    for (auto [name, value] : {std::pair{"QUERIES", queries},
                               {"KEYS", keys},
                               {"HEADS", heads},
                               {"KEY_HEADS", keyHeads},
                               {"QUERY_SIZE", querySize},
                               {"VALUE_SIZE", valueSize},
                               {"HEAD", head},
                               {"BATCH", batch}})
      shader.constant(name, value);
    constexpr int64_t kUnbounded = 1 << 29;
    shader.define("AHEAD", joined("(", std::clamp(attention.ahead.value_or(kUnbounded), -kUnbounded, kUnbounded), ")"));
    shader.define("BEHIND",
                  joined("(", std::clamp(attention.behind.value_or(kUnbounded), -kUnbounded, kUnbounded), ")"));
    shader.flag("HAS_AHEAD", attention.ahead.has_value());
    shader.flag("HAS_BEHIND", attention.behind.has_value());
    shader.define("SCALE", floatLiteral(attention.scale));
    shader.define("SOFTCAP", floatLiteral(attention.softcap.value_or(0)));
    shader.flag("HAS_BIAS", bool(attention.bias));

    auto hook = [&](const char *signature, const std::string &result) {
      emitter.line("return " + result + ";");
      emitter.finishHook(signature);
    };
    auto valueOr = [&](Value value, const Index &flat, const char *otherwise) {
      return value ? emitter.value(value, flat).text : otherwise;
    };
    hook("float loadBias(uint i0, uint i1, uint i2, uint i3)",
         valueOr(attention.bias, HookAxes::rowMajor({batch, heads, queries, keys}).flat(), "0.0"));
    hook("int loadPosition()", valueOr(attention.position, 0, "0"));
    hook("float loadDropoutRate()", valueOr(attention.dropoutRate, 0, "0.0"));
    hook("uint loadRandomKey(uint example)",
         attention.randomKey
             ? emitter.randomKey(attention.randomKey, attention.stream, Index::variable("example", batch))
             : "0u");
  }

  /// Hooks for the two numbers that each query has in `log_sum`, and in the scratch between the backward passes.
  void describeRowTerms(Shader &shader, Emitter &emitter, Pass pass) {
    Index at = HookAxes::rowMajor({batch, heads, queries}).flat() * 2;
    auto storeHook = [&](const char *name, const Memory &memory) {
      emitter.line(joined("F32x2Out(", shader.bind(memory, true), ").at[", (at / 2).text(), "] = terms;"));
      emitter.finishHook(joined("void ", name, "(uint i0, uint i1, uint i2, vec2 terms)"));
    };
    if (pass == Pass::Forward)
      return storeHook("storeLogSum", shader.result(resultOf(op->getResult(1))));
    std::string first = emitter.value(gradient.getLogSum(), at).text;
    emitter.line(joined("return vec2(", first, ", ", emitter.value(gradient.getLogSum(), at + 1).text, ");"));
    emitter.finishHook("vec2 loadLogSum(uint i0, uint i1, uint i2)");
    if (pass == Pass::QueryGrad)
      return storeHook("storeRowTerms", scratch);
    emitter.line(joined("return F32x2In(", shader.bind(scratch, false), ").at[", (at / 2).text(), "];"));
    emitter.finishHook("vec2 loadRowTerms(uint i0, uint i1, uint i2)");
  }

  void emitTensorHooks(Emitter &emitter, ArrayRef<std::pair<std::string, Value>> loaded,
                       ArrayRef<std::pair<std::string, Value>> stored) {
    for (const auto &[name, value] : loaded)
      emitQuadLoad(emitter, "load" + name, value, HookAxes::rowMajor(shapeOf(value)));
    for (const auto &[name, value] : stored)
      emitQuadStore(emitter, "store" + name, value, resultOf(value), HookAxes::rowMajor(shapeOf(value)));
  }

  /// Defines NAME_ADDRESS, NAME_OFFSET(example, head) and NAME_PITCH for each tensor, if tensor addressing reaches all.
  bool describeStrided(Shader &shader, Pass pass) {
    if (context.options.target != Target::Coopmat2 || querySize % 16 != 0 || valueSize % 16 != 0)
      return false;
    SmallVector<std::tuple<std::string, StridedTensor, bool>> tensors;
    for (bool isWrite : {false, true})
      for (const auto &[name, value] : isWrite ? outputs(pass) : inputs(pass)) {
        HookAxes axes = HookAxes::rowMajor(shapeOf(value));
        auto tensor = isWrite ? asStrided(shader.result(resultOf(value)), axes) : asStrided(shader, value, axes);
        if (!tensor || !tensor->memory.element.isBF16() || !tensor->hasAlignedRows(axes) ||
            tensor->stride(1) < axes.sizes.back() ||
            tensor->memory.layout.extent(tensor->memory.size) >= int64_t(1) << 31)
          return false;
        tensors.emplace_back(name, *tensor, isWrite);
      }
    for (const auto &[name, tensor, isWrite] : tensors) {
      shader.define(name + "_ADDRESS", shader.bind(tensor.memory, isWrite));
      shader.define(name + "_OFFSET(example, head)",
                    joined("uint(", tensor.address.offset(), " + int(example) * ", tensor.stride(0), " + int(head) * ",
                           tensor.stride(2), ")"));
      shader.constant(name + "_PITCH", tensor.stride(1));
    }
    return true;
  }

  /// The pairs of a query and a key that the mask leaves.
  int64_t visiblePairs() const {
    int64_t pairs = 0;
    for (int64_t query = 0; query < queries; ++query) {
      int64_t last = attention.ahead && !attention.position ? std::min(query + *attention.ahead, keys - 1) : keys - 1;
      int64_t first = attention.behind ? std::max<int64_t>(query - *attention.behind, 0) : 0;
      pairs += std::max<int64_t>(last - first + 1, 0);
    }
    return batch * heads * pairs;
  }

  /// A workgroup owns a tile of queries, or of keys for their gradients, and walks the tiles of the other.
  DispatchCode tiled(Pass pass) {
    constexpr const char *kNames[] = {"forward", "query_grad", "key_grad"};
    std::string name = kNames[int(pass)];
    Shader shader(context);
    Emitter emitter(shader);
    shader.code.stage = pass == Pass::Forward ? "" : name;
    shader.code.flops = visiblePairs() * (querySize + valueSize) * (2 + int(pass));
    describeScores(shader, emitter);
    describeRowTerms(shader, emitter, pass);
    auto setTiles = [&](int64_t own, int64_t other) {
      shader.constant("OWN", own);
      shader.constant("OTHER", other);
      return pass == Pass::KeyGrad ? batch * keyHeads * ceilDiv(keys, own) : batch * heads * ceilDiv(queries, own);
    };

    if (describeStrided(shader, pass)) {
      Dims tile = tuned(context.options, "attention_" + name).value_or(Dims{64, 32, 128});
      shader.useMatrices();
      shader.require(plan::Feature::CooperativeMatrix2);
      shader.constant("ROWS", tile[0] * matrixShapes(Target::Coopmat2).front().subgroup_size() / tile[2]);
      shader.code.sharedBytes = 2 * tile[1] * (querySize + valueSize + 24);
      shader.launchForShape(0, setTiles(tile[0], tile[1]), tile[2]);
      return shader.finish("attention_staged_" + name + ".glsl");
    }

    shader.require(plan::Feature::SubgroupOperations);
    emitTensorHooks(emitter, inputs(pass), outputs(pass));
    if (context.options.target == Target::Portable) {
      int64_t other = head <= 128 ? 16 : 8;
      shader.code.sharedBytes = 8 * other * head;
      shader.launch(setTiles(32, other), 128);
      return shader.finish("attention_" + name + ".glsl", "attention_tiles_registers.glsl");
    }
    constexpr int64_t kOwn = 64;
    int64_t other = head <= 128 ? 32 : 16, workgroups = setTiles(kOwn, other);
    shader.useMatrices();
    shader.code.sharedBytes = 4 * other * (head + 8) + 4 * kOwn * (other + 4) + 2 * kOwn * (other + 8);
    for (auto [index, shape] : llvm::enumerate(matrixShapes(context.options.target)))
      shader.launchForShape(index, workgroups, kOwn / shape.m() * shape.subgroup_size());
    return shader.finish("attention_" + name + ".glsl", "attention_tiles_subgroup.glsl");
  }

  /// Few queries cannot fill the GPU, so the keys are cut into parts, whose results a second dispatch merges.
  KernelCode alongCache() {
    constexpr int64_t kThreads = 128;
    int64_t rows = batch * heads * queries, partKeys = kThreads / 2;
    while (rows * ceilDiv(keys, partKeys) > 16 * kComputeUnits && partKeys < 1024)
      partKeys *= 2;
    int64_t parts = ceilDiv(keys, partKeys);
    scratch = scratchOf(rows * parts * (head + 4));
    KernelCode code{{}, {4 * scratch.size}};
    for (bool merges : {false, true}) {
      Shader shader(context);
      Emitter emitter(shader);
      describeScores(shader, emitter);
      if (merges) {
        describeRowTerms(shader, emitter, Pass::Forward);
        emitTensorHooks(emitter, {}, outputs(Pass::Forward));
      } else {
        for (const auto &[name, value] : inputs(Pass::Forward))
          emitQuadLoad(emitter, "load" + name, value,
                       HookAxes::rowMajor(shapeOf(value)).tiledBy({1, name == "Query" ? 1 : partKeys, 1, head}));
        shader.code.flops = 2 * visiblePairs() * (querySize + valueSize);
      }
      shader.define("PARTIALS", joined(merges ? "F32x4In(" : "F32x4Out(", shader.bind(scratch, !merges), ").at"));
      shader.constant("PARTS", parts);
      shader.constant("PART_KEYS", partKeys);
      shader.constant("MAX_THREADS", kThreads);
      shader.require(plan::Feature::SubgroupOperations);
      shader.code.stage = merges ? "merge" : "";
      shader.code.sharedBytes = 4 * partKeys + 24 * kThreads;
      shader.launch(merges ? rows : rows * parts, kThreads);
      code.dispatches.push_back(shader.finish(merges ? "attention_cache_merge.glsl" : "attention_cache_part.glsl"));
    }
    return code;
  }

  const KernelContext &context;
  Operation *op;
  AttentionGradOp gradient;
  AttentionOptions attention;
  int64_t batch = 0, queries = 0, keys = 0, heads = 0, keyHeads = 0, querySize = 0, valueSize = 0;
  /// Both head sizes, padded to whole matrices.
  int64_t head;
  Memory scratch{};
};

} // namespace

KernelCode generateAttention(const KernelContext &context) { return AttentionGenerator(context).run(); }

} // namespace hlx
