// The GLSL is in skeletons/to_fragments.glsl.
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/MatrixOperands.h"

namespace hlx {

KernelCode generateFragments(const KernelContext &context) {
  auto config = context.config<FragmentsConfigAttr>();
  auto op = context.find<ToFragmentsOp>();
  Value input = op.getInput();
  // A left operand is stored as the right one of the transposed product.
  MatrixOperand matrix = op.isLeft() ? leftOperand(input, config.getOrder()) : rightOperand(input, config.getOrder());
  int64_t k = matrix.axes.sizes[matrix.isDepthMajor ? 1 : 2], n = matrix.axes.sizes[matrix.isDepthMajor ? 2 : 1];
  int64_t packsOfRun = config.getThreads() * config.getPacks() / kFragmentRuns,
          run = packsOfRun * elementsInPack(input);
  int64_t tileK = matrix.isDepthMajor ? kFragmentRuns : run, tileN = matrix.isDepthMajor ? run : kFragmentRuns;
  int64_t workgroups = matrix.axes.sizes.front() * ceilDiv(k, tileK) * ceilDiv(n, tileN);
  bool isInt8 = !isFloat(input);

  Shader shader(context);
  Emitter emitter(shader);
  shader.useMatrices();
  if (isInt8)
    shader.require(plan::Feature::Int8Matrices);
  shader.defineIf("INT8", isInt8);
  shader.constants({{"K", k}, {"N", n}, {"TILE_K", tileK}, {"TILE_N", tileN}, {"RUNS", kFragmentRuns}});
  shader.flag("DEPTH_MAJOR", matrix.isDepthMajor);
  emitPackLoads(shader, emitter, "Input", input, matrix.axes.tiledBy({1, kFragmentRuns, run}));
  shader.define("FRAGMENTS", shader.bind(context.result(0), true));
  shader.code.sharedBytes = kPackBytes * kFragmentRuns * (packsOfRun + 1);
  for (auto [index, shape] : llvm::enumerate(context.device.getShapes()))
    shader.launchForShape(index, workgroups, config.getThreads(), isInt8 ? Dims{shape.getInt8K()} : Dims());
  return oneDispatch(shader.finish("to_fragments.glsl"));
}

} // namespace hlx
