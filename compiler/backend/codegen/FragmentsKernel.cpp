// The GLSL is in skeletons/to_fragments.glsl.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/MatrixOperands.h"

namespace hlx {

KernelCode generateFragments(const KernelContext &context) {
  auto config = context.config<FragmentsConfigAttr>();
  MatrixOperand matrix = inputOfFragments(context, config.getOrder());
  int64_t k = matrix.axes.sizes[matrix.isDepthMajor ? 1 : 2], n = matrix.axes.sizes[matrix.isDepthMajor ? 2 : 1];
  int64_t packsOfRow = config.getThreads() * config.getPacks() / kFragmentRows,
          rowLength = packsOfRow * elementsInPack(matrix.value);
  int64_t tileK = matrix.isDepthMajor ? kFragmentRows : rowLength,
          tileN = matrix.isDepthMajor ? rowLength : kFragmentRows;
  int64_t workgroups = matrix.axes.sizes.front() * ceilDiv(k, tileK) * ceilDiv(n, tileN);
  bool isInt8 = !isFloat(matrix.value);

  Shader shader(context);
  Emitter emitter(shader);
  shader.useMatrices();
  if (isInt8)
    shader.require(plan::Feature::Int8Matrices);
  shader.defineIf("INT8", isInt8);
  shader.defineIf("BY_RUNS", config.getByRuns());
  shader.flag("DEPTH_MAJOR", matrix.isDepthMajor);
  shader.constants({{"K", k}, {"N", n}, {"TILE_K", tileK}, {"TILE_N", tileN}});
  shader.constants({{"ROWS", kFragmentRows}, {"PACKS", config.getPacks()}});
  emitPackLoads(
      shader, emitter, "Input", matrix.value,
      config.getByRuns()
          ? matrix.axes.inRunsOf(kDecodedRun).tiledBy({1, kFragmentRows, rowLength / kDecodedRun, kDecodedRun})
          : matrix.axes.tiledBy({1, kFragmentRows, rowLength}));
  shader.define("FRAGMENTS", shader.bind(context.result(0), true));
  shader.code.sharedBytes = kPackBytes * kFragmentRows * (packsOfRow + 1);
  for (auto [index, shape] : llvm::enumerate(context.device.getShapes()))
    shader.launchForShape(index, workgroups, config.getThreads(), isInt8 ? Dims{shape.getInt8K()} : Dims());
  return oneDispatch(shader.finish("to_fragments.glsl"));
}

} // namespace hlx
