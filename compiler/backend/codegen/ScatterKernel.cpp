#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {

KernelCode generateScatter(const KernelContext &context) {
  auto op = context.find<ScatterOp>();
  auto config = context.config<ScatterConfigAttr>();
  ArrayRef<int64_t> shape = shapeOf(op);
  int64_t rowThreads = config.getThreadsPerRow(), tileRows = config.getThreads() / rowThreads;
  int64_t tileColumns = rowThreads * config.getVectorsPerThread() * kLanes;
  int64_t rowTiles = ceilDiv(shape[1], tileRows), columnTiles = ceilDiv(shape[2], tileColumns);
  // Each row has a bit for each index of a batch.
  int64_t words = config.getIndicesPerBatch() / 32;

  Shader shader(context);
  Emitter emitter(shader);
  emitVectorLoad(emitter, "loadBase", op.getBase(), HookAxes::rowMajor(shape));
  emitVectorLoad(emitter, "loadIndices", op.getIndices(), HookAxes::rowMajor(shapeOf(op.getIndices())));
  emitVectorLoad(emitter, "loadUpdate", op.getUpdates(), HookAxes::rowMajor(shapeOf(op.getUpdates())));
  emitVectorStore(emitter, "storeResult", op, {allResults(context)}, HookAxes::rowMajor(shape));

  constexpr const char *kCombinations[] = {"(a + b)", "(a * b)", "hlx_min(a, b)", "hlx_max(a, b)", "(b)"};
  shader.define("combine(a, b)", kCombinations[int(op.getKind())]);
  shader.define("Vector", Expression{"", elementOf(op), true}.type());
  shader.constants({{"COUNT", shapeOf(op.getIndices())[1]}, {"WORDS", words}});
  shader.constants({{"ROW_THREADS", rowThreads}, {"VECTORS_PER_THREAD", config.getVectorsPerThread()}});
  shader.constants({{"ROW_TILES", rowTiles}, {"COLUMN_TILES", columnTiles}});
  shader.code.sharedBytes = 4 * tileRows * (words + ceilDiv(words, 32));
  shader.launch(shape[0] * rowTiles * columnTiles, config.getThreads());
  return oneDispatch(shader.finish("scatter.glsl"));
}

} // namespace hlx
