#include "compiler/backend/codegen/AttentionRounding.h"

#include "compiler/backend/codegen/Generators.h"

namespace hlx {
namespace {

/// Every tile has a multiple of these rows.
constexpr int64_t kRowsOfCounter = 16;

} // namespace

Memory addArrivalCounters(const KernelContext &context, KernelCode &code) {
  constexpr int64_t kThreads = 256;
  AttentionSize size = AttentionSize::of(context.find<AttentionOpInterface>());
  Memory counters{Slot::Scratch, std::ssize(code.scratchBytes), mlir::IntegerType::get(context.kernel.getContext(), 32),
                  size.batch * ceilDiv(size.queries, kRowsOfCounter)};
  code.scratchBytes.push_back(4 * counters.size);

  Shader shader(context);
  Emitter emitter(shader);
  shader.code.stage = "clear";
  emitter.store(counters, Index::variable("item", counters.size), {"0", counters.element});
  emitter.finishHook("void computeItem(uint item)");
  shader.constant("ITEMS", counters.size);
  shader.launch(ceilDiv(counters.size, kThreads), kThreads);
  code.dispatches.push_back(shader.finish("map.glsl"));
  return counters;
}

void describeRounding(Shader &shader, const Memory &counters, ArrayRef<int64_t> threads) {
  constexpr int64_t kFewestRowThreads = 32, kVectorsInFlight = 16;
  const KernelContext &context = shader.context;
  shader.sharesResults = true;
  shader.constant("ROWS_OF_COUNTER", kRowsOfCounter);
  shader.define("ARRIVALS", joined("U32Out(", shader.bind(counters, true), ").at"));

  ReductionSize size = context.rowSize();
  int64_t limit = *llvm::min_element(threads);
  int64_t rowThreads =
      std::max(threadsToHoldRow(size.length, kVectorsInFlight, limit), std::min(kFewestRowThreads, limit));
  RowWork work{size.outer, size.length, rowThreads, kVectorsInFlight};
  for (Value result : context.find<QuantizeRowsOp>()->getResults())
    work.results.push_back(positionOfResult(context, result));
  work.onStart = [&](Emitter &emitter) {
    for (Value result : context.find<AttentionOpInterface>()->getResults())
      emitter.bind(result, [&emitter, memory = context.result(positionOfResult(context, result))](const Index &flat) {
        return emitter.load(memory, flat);
      });
  };
  shader.code.sharedBytes += kPackBytes + emitRowHook(shader, work, *llvm::max_element(threads));
}

} // namespace hlx
