// Kernels whose threads are independent: a map over the results, and an insertion into a cache.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

/// `body` prints the work for one flat index below `size`.
KernelCode forEachElement(const KernelContext &context, int64_t size,
                          llvm::function_ref<void(Emitter &, const Index &)> body) {
  auto config = context.config<MapConfigAttr>();
  Shader shader(context);
  Emitter emitter(shader);
  int64_t items = size / config.getWidth();
  body(emitter, Index::variable("item", items) * config.getWidth() + (config.getWidth() > 1 ? Index::lane() : 0));
  emitter.finishHook("void computeItem(uint item)");
  shader.constant("ITEMS", items);
  shader.launch(ceilDiv(items, config.getThreads()), config.getThreads());
  return oneDispatch(shader.finish("map.glsl"));
}

} // namespace

KernelCode generateMap(const KernelContext &context) {
  return forEachElement(context, sizeOf(context.results().front()), [&](Emitter &emitter, const Index &flat) {
    if (context.config<MapConfigAttr>().getWidth() > kLanes)
      emitter.storePacks(allResults(context), flat);
    else
      emitter.storeResults(allResults(context), flat);
  });
}

KernelCode generateInsert(const KernelContext &context) {
  auto op = context.find<InsertOp>();
  int64_t count = shapeOf(op.getUpdate())[1], rows = shapeOf(op)[1], columns = shapeOf(op)[2];
  Memory cache = context.result(0);
  return forEachElement(context, sizeOf(op.getUpdate()), [&](Emitter &emitter, const Index &flat) {
    Index example = flat / (columns * count);
    Expression position = emitter.value(op.getPosition(), example % sizeOf(op.getPosition()));
    std::string row = joined("uint(", position.text, ") + ", (flat / columns % count).text());
    emitter.block(joined("if (", row, " < ", rows, "u)"), [&] {
      Index target = (example * rows + emitter.variable(row, rows)) * columns + flat % columns;
      emitter.store(cache, target, emitter.value(op.getUpdate(), flat));
    });
  });
}

} // namespace hlx
