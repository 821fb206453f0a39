#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/Tiling.h"

#include <bit>

namespace hlx {

KernelCode generateScatter(const KernelContext &context) {
  constexpr int64_t kThreads = 256, kMaskBits = 3072 * 32, kMaxQuadsPerThread = 8;
  auto op = cast<ScatterOp>(context.find<ScatterOp>());
  ArrayRef<int64_t> shape = shapeOf(op);
  int64_t count = shapeOf(op.getIndices())[1], quads = ceilDiv(shape[2], Index::kLanes);
  int64_t rowThreads = std::min<int64_t>(std::bit_ceil<uint64_t>(quads), 32), tileRows = kThreads / rowThreads;
  int64_t quadsPerThread = std::min(ceilDiv(quads, rowThreads), kMaxQuadsPerThread);
  int64_t words = std::min(ceilDiv(count, 32), kMaskBits / 32 / tileRows);
  int64_t rowTiles = ceilDiv(shape[1], tileRows), columnTiles = ceilDiv(quads, rowThreads * quadsPerThread);

  Shader shader(context);
  Emitter emitter(shader);
  emitQuadLoad(emitter, "loadBase", op.getBase(), HookAxes::rowMajor(shape));
  emitQuadLoad(emitter, "loadIndices", op.getIndices(), HookAxes::rowMajor(shapeOf(op.getIndices())));
  emitQuadLoad(emitter, "loadUpdate", op.getUpdates(), HookAxes::rowMajor(shapeOf(op.getUpdates())));
  emitQuadStore(emitter, "storeResult", op, allResults(context), HookAxes::rowMajor(shape));

  constexpr const char *kCombinations[] = {"(a + b)", "(a * b)", "hlx_min(a, b)", "hlx_max(a, b)", "(b)"};
  shader.define("combine(a, b)", kCombinations[int(op.getKind())]);
  shader.define("Quad", Expression{"", elementOf(op), true}.type());
  shader.constant("COUNT", count);
  shader.constant("ROW_THREADS", rowThreads);
  shader.constant("QUADS_PER_THREAD", quadsPerThread);
  shader.constant("WORDS", words);
  shader.constant("ROW_TILES", rowTiles);
  shader.constant("COLUMN_TILES", columnTiles);
  shader.code.sharedBytes = 4 * tileRows * (words + ceilDiv(words, 32));
  shader.launch(shape[0] * rowTiles * columnTiles, kThreads);
  return oneDispatch(shader.finish("scatter.glsl"));
}

} // namespace hlx
