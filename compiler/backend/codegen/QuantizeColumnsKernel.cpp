// The GLSL is in skeletons/quantize_columns.glsl.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

class QuantizeColumnsGenerator {
public:
  explicit QuantizeColumnsGenerator(const KernelContext &context)
      : context(context), op(context.find<QuantizeColumnsOp>()), config(context.config<QuantizeColumnsConfigAttr>()),
        depth(shapeOf(op.getInput())[0]), columns(shapeOf(op.getInput())[1]), vectors(ceilDiv(columns, kLanes)),
        peaks{Slot::Scratch, 0, elementOf(op.getScales()), config.getParts() * vectors * kLanes} {}

  KernelCode run() {
    if (op.getKnownScales())
      return oneDispatch(roundColumns());
    KernelCode code = oneDispatch(findPeaks());
    code.dispatches.push_back(roundColumns());
    code.scratchBytes.push_back(4 * peaks.size);
    return code;
  }

private:
  Index placeOfPeaks() const {
    return Index::variable("part", config.getParts()) * (vectors * kLanes) + Index::vector("nthVector", vectors);
  }

  DispatchCode findPeaks() {
    Shader shader(context);
    Emitter emitter(shader);
    shader.code.stage = "peaks";
    shader.defineIf("FINDS_PEAKS", true);
    emitter.store(peaks, placeOfPeaks(), {"peaks", peaks.element, true});
    emitter.finishHook("void storePeaks(uint part, uint nthVector, vec4 peaks)");
    return finish(shader, emitter);
  }

  DispatchCode roundColumns() {
    Shader shader(context);
    Emitter emitter(shader);
    shader.defineIf("KNOWS_SCALES", bool(op.getKnownScales()));
    if (op.getKnownScales())
      emitVectorLoad(emitter, "loadScales", op.getKnownScales(), HookAxes::rowMajor(columns));
    else
      emitter.returnFromHook("vec4 loadPeaks(uint part, uint nthVector)", emitter.load(peaks, placeOfPeaks()).text);
    emitVectorStore(emitter, "storeScales", op.getScales(), {{positionOfResult(context, op.getScales())}},
                    HookAxes::rowMajor(columns));
    Memory integers = context.result(positionOfResult(context, op.getIntegers()));
    std::string place = joined("column * ", depth / kPackBytes, "u + pack");
    emitter.line(shader.element(integers, place, kPackBytes, true) + " = words;");
    emitter.finishHook("void storePack(uint column, uint pack, uvec4 words)");
    return finish(shader, emitter);
  }

  DispatchCode finish(Shader &shader, Emitter &emitter) {
    // The skeleton keeps its coordinates inside, so that no branch holds a load back.
    emitVectorLoad(emitter, "loadInput", op.getInput(), HookAxes::rowMajor({depth, columns}).tiledBy({1, kLanes}));
    int64_t threads = config.getThreads(), down = config.getThreadsPerColumn();
    shader.constants({{"K", depth}, {"COLUMNS", columns}, {"PARTS", config.getParts()}, {"THREADS_DOWN", down}});
    shader.code.sharedBytes = 16 * threads;
    shader.launch(config.getParts() * ceilDiv(vectors, threads / down), threads);
    return shader.finish("quantize_columns.glsl");
  }

  const KernelContext &context;
  QuantizeColumnsOp op;
  QuantizeColumnsConfigAttr config;
  int64_t depth, columns, vectors;
  Memory peaks;
};

} // namespace

KernelCode generateQuantizeColumns(const KernelContext &context) { return QuantizeColumnsGenerator(context).run(); }

} // namespace hlx
