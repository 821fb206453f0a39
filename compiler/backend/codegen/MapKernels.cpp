// Kernels whose threads are independent: a map over the results, and an insertion into a cache.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/Tiling.h"

namespace hlx {
namespace {

/// `body` prints the work for one flat index of `shape`.
KernelCode forEachElement(const KernelContext &context, int64_t size, int64_t rowLength,
                          llvm::function_ref<void(Emitter &, const Index &)> body) {
  constexpr int64_t kThreads = 256;
  Shader shader(context);
  Emitter emitter(shader);
  bool byQuads = rowLength % Index::kLanes == 0;
  int64_t items = byQuads ? size / Index::kLanes : size;
  body(emitter, byQuads ? Index::quad("item", items) : Index::variable("item", items));
  emitter.finishHook("void computeItem(uint item)");
  shader.constant("ITEMS", items);
  shader.launch(ceilDiv(items, kThreads), kThreads);
  return oneDispatch(shader.finish("map.glsl"));
}

} // namespace

KernelCode generateMap(const KernelContext &context) {
  int64_t size = sizeOf(context.results().front());
  const Layout &layout = context.layouts.results.front();
  return forEachElement(context, size, layout.isDense() ? size : layout.rowLength,
                        [&](Emitter &emitter, const Index &flat) { emitter.storeResults(allResults(context), flat); });
}

KernelCode generateInsert(const KernelContext &context) {
  auto op = cast<InsertOp>(context.find<InsertOp>());
  int64_t count = shapeOf(op.getUpdate())[1], rows = shapeOf(op)[1], columns = shapeOf(op)[2];
  Memory cache = Shader(context).result(0);
  return forEachElement(context, sizeOf(op.getUpdate()), columns, [&](Emitter &emitter, const Index &flat) {
    std::string row = joined("uint(", emitter.value(op.getPosition(), 0).text, ") + ", (flat / columns % count).text());
    emitter.block(joined("if (", row, " < ", rows, "u)"), [&] {
      Index target = (flat / (columns * count) * rows + emitter.variable(row, rows)) * columns + flat % columns;
      emitter.store(cache, target, emitter.value(op.getUpdate(), flat));
    });
  });
}

} // namespace hlx
