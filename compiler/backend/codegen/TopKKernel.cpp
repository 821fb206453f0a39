#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/Skeletons.h"

namespace hlx {
namespace {

/// Long rows are cut into parts. Each part leaves its K best as pairs of key and column, then its softmax terms.
class TopKGenerator {
public:
  explicit TopKGenerator(const KernelContext &context)
      : context(context), op(context.find<TopKOp>()), softmax(context.find<SoftmaxOp>()),
        rows(shapeOf(op.getInput())[0]), columns(shapeOf(op.getInput())[1]), k(shapeOf(op.getValues())[1]),
        parts(context.config<TopKConfigAttr>().getParts()),
        partial{Slot::Scratch, 0, elementOf(op.getIndices()), rows * parts * (k + 1) * 2} {}

  KernelCode run() {
    bool merges = context.configs().size() > 1;
    KernelCode code = oneDispatch(dispatch(true, !merges));
    if (merges) {
      code.dispatches.push_back(dispatch(false, true));
      code.dispatches.back().stage = "merge";
      code.scratchBytes.push_back(4 * partial.size);
    }
    return code;
  }

private:
  Index row() const { return Index::variable("row", rows); }
  Index pairAt(const Index &part, const Index &rank) const { return ((row() * parts + part) * (k + 1) + rank) * 2; }

  std::string loadPair(Emitter &emitter, const Index &at) const {
    std::string first = emitter.load(partial, at).text;
    return joined("uvec2(", first, ", ", emitter.load(partial, at + 1).text, ")");
  }

  void storePair(Emitter &emitter, const Index &at, const std::string &pair) const {
    emitter.store(partial, at, {"int(" + pair + ".x)", partial.element});
    emitter.store(partial, at + 1, {"int(" + pair + ".y)", partial.element});
  }

  DispatchCode dispatch(bool isFirst, bool isLast) {
    auto config = context.config<TopKConfigAttr>(isFirst ? 0 : 1);
    Shader shader(context);
    Emitter emitter(shader);
    shader.addHook(skeletonText("topk_keys.glsl"));
    int64_t length = isFirst ? columns : parts * k;
    Index position = Index::variable("position", length), part = Index::variable("part", parts);
    Index rank = Index::variable("rank", k);

    Value logits = softmax ? Value(softmax.getInput()) : op.getInput();
    shader.define("Element", !isFirst ? "uvec2" : isFloat(logits) ? "float" : "int");
    shader.define("NO_ELEMENT", !isFirst ? "NO_CANDIDATE" : isFloat(logits) ? "(-INFINITY)" : "0x80000000");
    std::string element = isFirst ? emitter.value(logits, row() * columns + position).text
                                  : loadPair(emitter, pairAt(position / k, position % k));
    emitter.returnFromHook("Element loadElement(uint row, uint position)", element);
    emitter.returnFromHook("vec2 loadSoftmaxTerms(uint row, uint part)",
                           isFirst ? "vec2(0)" : "uintBitsToFloat(" + loadPair(emitter, pairAt(part, k)) + ")");

    if (isLast) {
      std::string value = softmax
                              ? "terms.y > 0.0 || isNan(terms.y) ? exp(floatOf(candidate.x) - terms.x) / terms.y : 0.0"
                          : isFloat(op.getValues()) ? "floatOf(candidate.x)"
                                                    : "intOf(candidate.x)";
      emitter.bind(op.getValues(), emitter.temporary(value, elementOf(op.getValues()), false));
      emitter.bind(op.getIndices(), Expression{"int(candidate.y)", elementOf(op.getIndices())});
      emitter.storeResults(allResults(context), row() * k + rank);
    } else {
      storePair(emitter, pairAt(part, rank), "candidate");
      emitter.block("if (rank == 0u)", [&] { storePair(emitter, pairAt(part, k), "floatBitsToUint(terms)"); });
    }
    emitter.finishHook("void storeWinner(uint row, uint part, uint rank, uvec2 candidate, vec2 terms)");

    int64_t threads = config.getThreads(), capacity = k + threads + threads / 2;
    shader.require(plan::Feature::SubgroupOperations);
    shader.constants({{"K", k}, {"LENGTH", length}, {"PARTS", config.getParts()}});
    shader.constants({{"PER_THREAD", config.getElementsInFlight()}, {"CAPACITY", capacity}, {"MAX_THREADS", threads}});
    shader.flag("HAS_SOFTMAX", bool(softmax));
    shader.defineIf("SUMS_ELEMENTS", softmax && isFirst);
    shader.constant("EARLIER_PARTS", softmax && !isFirst ? parts : 0);
    shader.code.sharedBytes = 8 * capacity + 2 * threads + 16;
    shader.launch(rows * config.getParts(), threads);
    return shader.finish("topk.glsl");
  }

  const KernelContext &context;
  TopKOp op;
  SoftmaxOp softmax;
  int64_t rows, columns, k, parts;
  Memory partial;
};

} // namespace

KernelCode generateTopK(const KernelContext &context) { return TopKGenerator(context).run(); }

} // namespace hlx
