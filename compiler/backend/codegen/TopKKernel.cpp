#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/Skeletons.h"
#include "compiler/backend/target/Tiling.h"

namespace hlx {
namespace {

constexpr int64_t kThreads = 256, kFewestThreads = 64, kPerThread = 16, kChunk = kThreads * kPerThread;

/// Long rows are cut into parts. Each part leaves its K best as pairs of key and column, then its softmax terms.
class TopKGenerator {
public:
  explicit TopKGenerator(const KernelContext &context)
      : context(context), op(cast<TopKOp>(context.find<TopKOp>())), softmax(context.find<SoftmaxOp>()),
        rows(shapeOf(op.getInput())[0]), columns(shapeOf(op.getInput())[1]), k(shapeOf(op.getValues())[1]) {
    int64_t wanted = std::min(4 * kComputeUnits / rows, columns / std::max(kChunk, 8 * k));
    parts = std::max<int64_t>(wanted, 1);
    partial = {Slot::Scratch, 0, elementOf(op.getIndices()), rows * parts * (k + 1) * 2};
  }

  KernelCode run() {
    KernelCode code;
    code.dispatches.push_back(dispatch(true, parts == 1));
    if (parts > 1) {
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
    Shader shader(context);
    Emitter emitter(shader);
    shader.addHook(skeletonText("topk_keys.glsl"));
    int64_t length = isFirst ? columns : parts * k, ownParts = isFirst ? parts : 1;
    Index position = Index::variable("position", length), part = Index::variable("part", parts);
    Index rank = Index::variable("rank", k);

    Value logits = softmax ? softmax->getOperand(0) : op.getInput();
    shader.define("Element", !isFirst ? "uvec2" : isFloat(logits) ? "float" : "int");
    shader.define("NO_ELEMENT", !isFirst ? "NO_CANDIDATE" : isFloat(logits) ? "(-INFINITY)" : "0x80000000");
    std::string element = isFirst ? emitter.value(logits, row() * columns + position).text
                                  : loadPair(emitter, pairAt(position / k, position % k));
    emitter.line("return " + element + ";");
    emitter.finishHook("Element loadElement(uint row, uint position)");
    emitter.line(isFirst ? "return vec2(0);" : "return uintBitsToFloat(" + loadPair(emitter, pairAt(part, k)) + ");");
    emitter.finishHook("vec2 loadSoftmaxTerms(uint row, uint part)");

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

    // Sorting costs the square of the threads, so where the rows alone fill the GPU each gets few.
    int64_t threads = length <= kThreads ? kThreads / 2 : kThreads;
    while (threads > std::max(kFewestThreads, k) && rows * threads > 2048 * kComputeUnits)
      threads /= 2;
    int64_t capacity = k + threads + threads / 2;
    shader.require(plan::Feature::SubgroupOperations);
    shader.constant("K", k);
    shader.constant("LENGTH", length);
    shader.constant("PARTS", ownParts);
    shader.constant("PER_THREAD", std::min(kPerThread, ceilDiv(length, threads)));
    shader.constant("CAPACITY", capacity);
    shader.constant("MAX_THREADS", threads);
    shader.flag("HAS_SOFTMAX", softmax != nullptr);
    if (softmax && isFirst)
      shader.define("SUMS_ELEMENTS", "");
    shader.constant("EARLIER_PARTS", softmax && !isFirst ? parts : 0);
    shader.code.sharedBytes = 8 * capacity + 2 * threads + 16;
    shader.launch(rows * ownParts, threads);
    return shader.finish("topk.glsl");
  }

  const KernelContext &context;
  TopKOp op;
  Operation *softmax;
  int64_t rows, columns, k, parts;
  Memory partial;
};

} // namespace

KernelCode generateTopK(const KernelContext &context) { return TopKGenerator(context).run(); }

} // namespace hlx
