#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Tiling.h"

namespace hlx {
namespace {

/// An operand as the skeletons see it: [batch, outer, K], where `outer` is M or N.
struct MatrixOperand {
  Value value;
  /// In the order of memory, so [batch, K, outer] if `isDepthMajor`.
  HookAxes axes;
  bool isDepthMajor = false;
};

class MatmulGenerator {
public:
  explicit MatmulGenerator(const KernelContext &context)
      : context(context), op(context.find<MatmulOp, GroupedMatmulOp>()), grouped(dyn_cast<GroupedMatmulOp>(op)),
        size(MatmulSize::of(op)), depth(shapeOf(op->getOperand(0)).back()),
        output(HookAxes::rowMajor({size.batch, size.m, size.n})), shader(context), emitter(shader) {
    DenseSet<Value> afterProduct{op->getResult(0)};
    for (Operation &user : context.body())
      if (llvm::any_of(user.getOperands(), [&](Value operand) { return afterProduct.contains(operand); }))
        afterProduct.insert(user.result_begin(), user.result_end());
    epilogueResults = resultsWhere(context, [&](Value result) { return afterProduct.contains(result); });
    prologueResults = resultsWhere(context, [&](Value result) { return !afterProduct.contains(result); });
  }

  KernelCode run() {
    lhs = orient(op->getOperand(0), false);
    rhs = orient(op->getOperand(1), true);
    MatmulOperands operands = context.find<ReduceOp>() ? MatmulOperands::Reduced
                              : isPlain()              ? MatmulOperands::Plain
                                                       : MatmulOperands::Computed;
    tiling = chooseTiling(context.options, size, operands, bool(grouped));
    if (tiling.engine == MatmulEngine::Matvec)
      tileMatvec();
    tilesDown = ceilDiv(size.m, tiling.m);
    tilesAcross = ceilDiv(size.n, tiling.n);
    workgroups = size.batch * tilesDown * tilesAcross;
    shader.code.flops = 2 * size.batch * size.m * size.n * size.k;
    for (auto [name, value] : {std::pair{"M", size.m},
                               {"N", size.n},
                               {"K", depth},
                               {"TILE_M", tiling.m},
                               {"TILE_N", tiling.n},
                               {"TILE_K", tiling.k}})
      shader.constant(name, value);
    shader.constant("BAND", std::min(tuned(context.options, "band", 8), tilesDown));
    shader.flag("A_DEPTH_MAJOR", lhs.isDepthMajor);
    shader.flag("B_DEPTH_MAJOR", rhs.isDepthMajor);
    emitRowPrologue();
    emitShare();

    switch (tiling.engine) {
    case MatmulEngine::Matvec:
      shader.require(plan::Feature::SubgroupOperations);
      return onVectorUnits("matvec.glsl", 16 * tiling.threads);
    case MatmulEngine::Registers:
      return onVectorUnits("matmul_registers.glsl", 4 * tiling.k * (tiling.m + tiling.n + 8));
    case MatmulEngine::SubgroupMatrices:
      return onSubgroupMatrices();
    case MatmulEngine::WorkgroupMatrices:
      return onWorkgroupMatrices();
    }
    llvm_unreachable("unknown engine");
  }

private:
  /// Loads run along whichever axis is contiguous in memory.
  MatrixOperand orient(Value value, bool isRight) const {
    ArrayRef<int64_t> shape = shapeOf(value);
    HookAxes natural = HookAxes::rowMajor({product(shape.drop_back(2)), shape[shape.size() - 2], shape.back()});
    auto scatteredLoads = [&](const HookAxes &axes) {
      Shader trial(context);
      Emitter counter(trial);
      for (ReduceOp reduce : context.body().getOps<ReduceOp>())
        counter.bind(reduce, Expression{"0", elementOf(reduce)});
      emitQuadLoad(counter, "trial", value, axes);
      return counter.scatteredLoads + (axes.sizes.back() < Index::kLanes ? 1 : 0);
    };
    bool flips =
        !(context.find<ReduceOp>() && !isRight) && scatteredLoads(natural.transposed()) < scatteredLoads(natural);
    return {value, flips ? natural.transposed() : natural, flips != isRight};
  }

  /// Whether tensor addressing can reach the operands and results.
  bool isPlain() const {
    Type narrow = operandType(context.options.target, op->getContext());
    auto isReachable = [](const std::optional<StridedTensor> &tensor, const HookAxes &axes) {
      constexpr int64_t kMaxBytes = int64_t(1) << 32;
      return tensor && tensor->hasAlignedRows(axes) && tensor->stride(0) >= 0 && tensor->stride(1) >= axes.sizes[2] &&
             tensor->memory.layout.extent(tensor->memory.size) * deviceBytes(tensor->memory.element) < kMaxBytes;
    };
    return llvm::all_of(ArrayRef{lhs, rhs},
                        [&](const MatrixOperand &operand) {
                          std::optional<StridedTensor> tensor = asStrided(shader, operand.value, operand.axes);
                          return isReachable(tensor, operand.axes) && tensor->memory.element == narrow;
                        }) &&
           llvm::all_of(epilogueResults, [&](unsigned result) {
             Memory memory = shader.result(result);
             return (memory.element.isF32() || memory.element == narrow) &&
                    isReachable(asStrided(memory, output), output);
           });
  }

  /// Threads that lie along K each take four columns; the rest of the workgroup takes more columns.
  void tileMatvec() {
    int64_t across = rhs.isDepthMajor ? 4 : 1;
    while (across < tiling.threads && (tiling.threads / across >= 2 * ceilDiv(depth, Index::kLanes) ||
                                       size.batch * size.n / (Index::kLanes * across) > 16 * kComputeUnits))
      across *= 2;
    tiling.n = Index::kLanes * tuned(context.options, "matvec_quads", across);
  }

  /// The statistics of the tile's rows stay in shared memory, where the loads of the left operand find them.
  void emitRowPrologue() {
    auto reductions = llvm::to_vector(context.body().getOps<ReduceOp>());
    if (reductions.empty())
      return;
    RowWork work{size.m, depth, 0, prologueResults};
    if (tiling.engine != MatmulEngine::Matvec)
      work.quadsInFlight = kMostHeldElements / Index::kLanes;
    work.threads = std::max(work.fewestThreads(tiling.threads), tiling.threads / tiling.m);
    auto statistic = [reductions](ReduceOp reduce, const std::string &row) {
      return joined("statistic", llvm::find(reductions, reduce) - reductions.begin(), "[(", row, ") % TILE_M]");
    };
    for (auto [index, reduce] : llvm::enumerate(reductions)) {
      shader.addHook(joined("shared ", Expression{"", elementOf(reduce)}.type(), " statistic", index, "[TILE_M];"));
      emitter.bind(reduce, [=, reduce = reduce](const Index &row) mutable {
        return Expression{statistic(reduce, row.text()), elementOf(reduce)};
      });
    }
    work.onReduced = [&](Emitter &rows, ReduceOp reduce, const Expression &total) {
      rows.line(joined("if (thread == 0u) ", statistic(reduce, "row"), " = ", total.text, ";"));
    };
    shader.code.sharedBytes = 4 * tiling.m * std::ssize(reductions);
    isLeftKept = tiling.keepsRows(size);
    if (isLeftKept)
      keepLeftOperand(work);
    shader.code.sharedBytes += emitRowHook(shader, work, tiling.threads);
    shader.define("ROW_PROLOGUE", "");
  }

  /// Rows that the prologue holds in registers all at once go to shared memory as finished operands.
  void keepLeftOperand(RowWork &work) {
    int64_t rows = std::min(tiling.m, size.m), quads = depth / Index::kLanes;
    shader.addHook(joined("shared uvec2 keptQuads[", rows, "][", quads, "];"));
    shader.code.sharedBytes += 8 * rows * quads;
    work.onQuad = [this](Emitter &row, const Index &flat, const std::string &condition) {
      std::string quad = row.value(lhs.value, flat).asQuad().text;
      row.line(joined(condition.empty() ? "" : "if (" + condition + ") ", "keptQuads[row % TILE_M][",
                      (flat.atLane(0) % depth / Index::kLanes).text(), "] = packOperands(", quad, ");"));
    };
    emitter.line("uint kept = min(row, M - 1u) % TILE_M;");
    emitter.line("if (K % TILE_K != 0u && octet >= K / 8u) return uvec4(0);");
    emitter.line("return uvec4(keptQuads[kept][2u * octet], keptQuads[kept][2u * octet + 1u]);");
    emitter.finishHook("uvec4 loadA(uint batch, uint row, uint octet)");
    shader.define("loadClampedA", "loadA");
  }

  /// `uvec4 shareOf(batch, firstRow)`: the batch of each operand that a tile reads, and its range of K.
  void emitShare() {
    auto bound = [&](const Index &group) { return "uint(" + emitter.value(grouped.getBounds(), group).text + ")"; };
    if (!grouped) {
      emitter.line("return uvec4(batch, batch, 0u, K);");
    } else if (grouped.getAxis() == GroupAxis::Depth) {
      Index group = Index::variable("batch", size.batch);
      std::string begin = bound(group);
      emitter.line(joined("return uvec4(0u, 0u, min(uvec2(", begin, ", ", bound(group + 1), ") / 128u * 128u, K));"));
    } else {
      int64_t groups = sizeOf(grouped.getBounds()) - 1;
      emitter.line("uint group = 0u;");
      emitter.block(joined("for (uint other = 0u; other < ", groups, "u; ++other)"), [&] {
        emitter.line("group += uint(" + bound(Index::variable("other", groups) + 1) + " <= firstRow);");
      });
      emitter.line(joined("return group < ", groups, "u ? uvec4(0u, group, 0u, K) : uvec4(0u);"));
    }
    emitter.finishHook("uvec4 shareOf(uint batch, uint firstRow)");
  }

  /// The matrix-vector skeleton keeps all coordinates inside the operands.
  HookAxes tiled(const MatrixOperand &operand, int64_t outer) const {
    if (tiling.engine == MatmulEngine::Matvec)
      return operand.axes.tiledBy({1, 1, Index::kLanes});
    return operand.isDepthMajor ? operand.axes.tiledBy({1, tiling.k, outer})
                                : operand.axes.tiledBy({1, outer, tiling.k});
  }

  KernelCode onVectorUnits(StringRef skeleton, int64_t sharedBytes) {
    emitQuadLoad(emitter, "loadA", lhs.value, tiled(lhs, tiling.m));
    emitQuadLoad(emitter, "loadB", rhs.value, tiled(rhs, tiling.n));
    emitQuadStore(emitter, "storeResult", op->getResult(0), epilogueResults, output);
    shader.code.sharedBytes += sharedBytes;
    shader.launch(workgroups, tiling.threads);
    return oneDispatch(shader.finish(skeleton));
  }

  KernelCode onSubgroupMatrices() {
    shader.useMatrices();
    if (!isLeftKept)
      emitOctetLoads(shader, emitter, "A", lhs.value, tiled(lhs, tiling.m));
    emitOctetLoads(shader, emitter, "B", rhs.value, tiled(rhs, tiling.n));
    emitQuadStore(emitter, "storeResult", op->getResult(0), epilogueResults, output.tiledBy({1, tiling.m, tiling.n}));

    // In units of 16 bytes, with one more on each row against bank conflicts.
    auto tileSize = [&](const MatrixOperand &operand, int64_t outer) {
      return operand.isDepthMajor ? tiling.k * (outer / 8 + 1) : outer * (tiling.k / 8 + 1);
    };
    int64_t largest = 0;
    for (auto [index, shape] : llvm::enumerate(matrixShapes(context.options.target))) {
      int64_t subgroups = tiling.threads / shape.subgroup_size(), across = 1;
      while (4 * across * across <= subgroups * tiling.n / tiling.m)
        across *= 2;
      int64_t strips = subgroups * shape.m() * (tiling.n / across / 4 + 2);
      int64_t shared = std::max(tileSize(lhs, tiling.m) + tileSize(rhs, tiling.n), strips);
      shader.launchForShape(index, workgroups, tiling.threads, {across, shared});
      largest = std::max(largest, shared);
    }
    shader.code.sharedBytes += 16 * largest;
    return oneDispatch(shader.finish("matmul_subgroup.glsl"));
  }

  /// Defines `NAME_TENSOR`, `NAME_OFFSET(batch)` and `NAME_PITCH`.
  void describe(const std::string &name, const StridedTensor &tensor, bool isWrite) {
    std::string type = tensor.memory.element.isF32() ? "F32" : "BF16";
    shader.define(name + "_TENSOR", joined("Aligned", type, "(", shader.bind(tensor.memory, isWrite), ").at"));
    shader.define(name + "_OFFSET(batch)",
                  joined("(", tensor.address.offset(), "u + batch * ", tensor.stride(0), "u)"));
    shader.constant(name + "_PITCH", tensor.stride(1));
  }

  /// The full-size operands that the epilogue reads in step with the product, and nowhere else.
  SmallVector<mlir::BlockArgument> tileOperands() const {
    SmallVector<mlir::BlockArgument> found;
    for (mlir::BlockArgument argument : context.body().getArguments()) {
      std::optional<StridedTensor> tensor = asStrided(shader.operand(argument), output);
      Type element = elementOf(argument);
      if (sizeOf(argument) == sizeOf(op->getResult(0)) && (element.isF32() || element.isBF16()) && tensor &&
          tensor->hasAlignedRows(output) && isReadInStep(argument) && !isConditional(argument))
        found.push_back(argument);
    }
    return found;
  }

  static bool isConditional(Value value) { return llvm::any_of(value.getUsers(), llvm::IsaPred<SelectOp>); }

  KernelCode onWorkgroupMatrices() {
    shader.useMatrices();
    shader.require(plan::Feature::CooperativeMatrix2);
    describe("A", *asStrided(shader, lhs.value, lhs.axes), false);
    describe("B", *asStrided(shader, rhs.value, rhs.axes), false);

    std::string statements, parameters, arguments;
    for (mlir::BlockArgument argument : tileOperands()) {
      std::string name = joined("input", argument.getArgNumber());
      describe(name, *asStrided(shader.operand(argument), output), false);
      statements += joined("LOAD_INPUT(", name, ", ", elementOf(argument).isF32() ? "float" : "Operand", ") ");
      parameters += ", const in float " + name;
      arguments += ", " + name;
      emitter.bind(argument, Expression{name, elementOf(argument)});
    }
    emitter.bind(op->getResult(0), Expression{"sum", elementOf(op->getResult(0))});
    for (unsigned result : epilogueResults) {
      std::string name = joined("result", result);
      describe(name, *asStrided(shader.result(result), output), true);
      emitter.line(size.m % tiling.m == 0 ? "uint i1 = firstRow + row;" : "uint i1 = min(firstRow + row, M - 1u);");
      emitter.line(size.n % tiling.n == 0 ? "uint i2 = firstColumn + column;"
                                          : "uint i2 = min(firstColumn + column, N - 1u);");
      bool isWide = shader.result(result).element.isF32();
      std::string value = emitter.value(context.results()[result], output.flat()).text;
      emitter.line(joined("return ", isWide ? value : "nearestBF16(" + value + ")", ";"));
      emitter.finishHook(joined("float ", name,
                                "(const in uint row, const in uint column, const in float sum, const in uint i0, ",
                                "const in uint firstRow, const in uint firstColumn", parameters, ")"));
      statements += joined("STORE_RESULT(", name, ", ", isWide ? "float" : "Operand", ") ");
    }
    shader.define("INPUTS", arguments);
    shader.define("EPILOGUE", statements);

    // Loads run ahead of the products only within an unrolled stretch, but a long one takes seconds to compile.
    int64_t steps = size.k / tiling.k, limit = tuned(context.options, "unroll", 16), unroll = limit;
    while (unroll > 1 && steps % unroll != 0 && (steps < unroll || unroll > limit / 2))
      --unroll;
    shader.constant("UNROLL", grouped && grouped.getAxis() == GroupAxis::Depth ? std::min<int64_t>(unroll, 8) : unroll);
    shader.launch(workgroups, tiling.threads);
    return oneDispatch(shader.finish("matmul_workgroup.glsl"));
  }

  const KernelContext &context;
  Operation *op;
  GroupedMatmulOp grouped;
  MatmulSize size;
  /// All of K, also where groups share it out.
  int64_t depth;
  HookAxes output;
  Shader shader;
  Emitter emitter;
  SmallVector<unsigned> prologueResults, epilogueResults;
  MatrixOperand lhs, rhs;
  MatmulTiling tiling{};
  bool isLeftKept = false;
  int64_t tilesDown = 0, tilesAcross = 0, workgroups = 0;
};

} // namespace

KernelCode generateMatmul(const KernelContext &context) { return MatmulGenerator(context).run(); }

} // namespace hlx
