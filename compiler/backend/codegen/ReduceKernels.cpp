// Row kernels reduce along the last axis, as often as their region asks, and column kernels along another.
#include "compiler/backend/codegen/Accumulator.h"
#include "compiler/backend/codegen/Generators.h"
#include "compiler/backend/codegen/HeadReductions.h"
#include "compiler/backend/codegen/Skeletons.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

/// The kernel's reductions along rows, or down columns, in passes. Each pass needs only the results of earlier ones.
SmallVector<SmallVector<Accumulator>> reductionPasses(mlir::Block &body, KernelRoot direction) {
  SmallVector<SmallVector<Accumulator>> passes;
  DenseMap<Value, size_t> passesBefore;
  for (Operation &op : body.without_terminator()) {
    size_t before = 0;
    for (Value operand : op.getOperands())
      before = std::max(before, passesBefore.lookup(operand));
    if (auto reduce = dyn_cast<ReduceOp>(op); reduce && reduce.getKernelRoot() == direction) {
      passes.resize(std::max(passes.size(), ++before));
      passes[before - 1].push_back({reduce});
    }
    passesBefore[op.getResult(0)] = before;
  }
  return passes;
}

/// Prints the visits of one thread to its elements of a row.
class RowWalker {
public:
  /// `condition` is empty, or says whether the element is the thread's own. If not, it is still safe to read.
  struct Visit {
    Index flat;
    std::string condition;
  };

  RowWalker(Emitter &emitter, const RowWork &work, const Index &row)
      : emitter(emitter), work(work), start(row * work.columns), vectors(work.columns / kLanes) {
    // A short row is visited at the same indices in every pass, so the emitter reuses what it has computed.
    if (vectors <= work.vectorsInFlight * work.threads)
      resident = batch("thread", ceilDiv(vectors, work.threads), vectors);
  }

  /// Empty unless the row stays in registers.
  ArrayRef<Visit> residentVisits() const { return resident; }

  void walk(llvm::function_ref<void(ArrayRef<Visit>)> body) {
    if (vectors <= work.vectorsInFlight * work.threads) {
      body(resident);
    } else {
      int64_t stride = work.vectorsInFlight * work.threads;
      emitter.block(joined("[[dont_unroll]] for (uint first = thread; first < ", vectors, "u; first += ", stride, "u)"),
                    [&] { body(batch("first", work.vectorsInFlight, vectors % stride == 0 ? stride : 0)); });
    }
    if (int64_t rest = work.columns % kLanes)
      emitter.block(joined("for (uint last = thread; last < ", rest, "u; last += ", work.threads, "u)"),
                    [&] { body(Visit{start + vectors * kLanes + Index::variable("last", rest), ""}); });
  }

private:
  /// `count` vectors, a row's threads apart. Those within `safe` of the first need no check.
  SmallVector<Visit> batch(const std::string &first, int64_t count, int64_t safe) {
    SmallVector<Visit> visits;
    for (int64_t step = 0; step < count; ++step) {
      std::string vector = joined(first, " + ", step * work.threads, "u");
      bool isSafe = (step + 1) * work.threads <= safe;
      // Where the range of a vector is known, so is the part of a concatenation that it is in.
      Index index = isSafe && first == "thread"
                        ? Index::variable(first, work.threads) + step * work.threads
                        : emitter.variable(isSafe ? vector : joined("min(", vector, ", ", vectors - 1, "u)"), vectors);
      visits.push_back({start + index * kLanes + Index::lane(), isSafe ? "" : joined(vector, " < ", vectors, "u")});
    }
    return visits;
  }

  Emitter &emitter;
  const RowWork &work;
  Index start;
  int64_t vectors;
  SmallVector<Visit> resident;
};

/// The search for one row's scale, and then the op's results.
class RowQuantizer {
public:
  RowQuantizer(Emitter &emitter, QuantizeRowsOp op) : emitter(emitter), op(op), bits(emitter.newName()) {
    emitter.line(joined("int ", bits, " = 0;"));
  }

  /// The bits of a magnitude have its order, with NaN on top, and their maximum is one instruction.
  void visit(const RowWalker::Visit &visit, bool isResident) {
    std::string rotated = rotate(visit.flat);
    if (isResident)
      resident[visit.flat.text()] = rotated;
    emitter.lineIf(visit.condition,
                   joined(bits, " = reduce_max(", bits, ", floatBitsToInt(", rotated, ") & 0x7fffffff);"));
  }

  void bindResults() {
    emitter.line(joined("REDUCE_ACROSS(", bits, ", reduce_max, ROW_THREADS)"));
    Type real = elementOf(op.getScales());
    emitter.bind(op.getScales(), emitter.temporary(joined("SCALE_OF(intBitsToFloat(", bits, "))"), real, false));
    std::string factor = emitter.temporary(joined("FACTOR_OF(intBitsToFloat(", bits, "))"), real, false).text;
    emitter.bind(op.getIntegers(), [self = *this, factor, real](const Index &flat) mutable {
      auto known = self.resident.find(flat.text());
      return Expression{joined(factor, " * ", known == self.resident.end() ? self.rotate(flat) : known->second), real,
                        true};
    });
  }

private:
  std::string rotate(const Index &flat) {
    std::string vector = emitter.value(op.getInput(), flat).asVector().text;
    return emitter.temporary("rotateAcrossThreads(" + vector + ")", elementOf(op.getInput()), true).text;
  }

  Emitter &emitter;
  QuantizeRowsOp op;
  std::string bits;
  /// A row that stays in registers is rotated only once.
  std::map<std::string, std::string> resident;
};

/// Prints one pass that finds the scales of all the ops.
void emitQuantize(Emitter &emitter, RowWalker &walker, ArrayRef<QuantizeRowsOp> ops) {
  std::vector<RowQuantizer> quantizers;
  for (QuantizeRowsOp op : ops)
    quantizers.emplace_back(emitter, op);
  walker.walk([&](ArrayRef<RowWalker::Visit> visits) {
    for (const RowWalker::Visit &visit : visits)
      for (QuantizeRowsOp op : ops)
        emitter.loadAhead(op.getInput(), visit.flat);
    for (const RowWalker::Visit &visit : visits)
      for (RowQuantizer &quantizer : quantizers)
        quantizer.visit(visit, !walker.residentVisits().empty());
  });
  for (RowQuantizer &quantizer : quantizers)
    quantizer.bindResults();
}

/// The column sums of a row kernel. They outlive a row, so they are variables of the shader.
std::string columnSum(size_t sum, size_t vector) { return joined("columnSums[", sum, "][", vector, "]"); }

void addToColumnSums(Shader &shader, RowWork &work, ArrayRef<ReduceOp> sums) {
  shader.addHook(joined("vec4 ", columnSum(sums.size(), work.vectorsInFlight), ";"));
  for (ReduceOp sum : sums)
    llvm::erase(work.results, positionOfResult(shader.context, sum));
  work.onVector = [sums, vector = size_t(0)](Emitter &emitter, const Index &flat, const std::string &) mutable {
    for (size_t index = 0; index < sums.size(); ++index) {
      Expression terms = emitter.value(ReduceOp(sums[index]).getInput(), flat);
      emitter.line(joined(columnSum(index, vector), " += ", terms.asVector().text, ";"));
    }
    ++vector;
  };
}

void emitColumnSumHooks(Shader &shader, const RowWork &work, ArrayRef<ReduceOp> sums, int64_t parts) {
  Emitter emitter(shader);
  for (size_t index = 0; index < sums.size(); ++index)
    for (int64_t vector = 0; vector < work.vectorsInFlight; ++vector)
      emitter.line(columnSum(index, vector) + " = vec4(0);");
  emitter.finishHook("void clearColumnSums()");

  RowWalker walker(emitter, work, Index::variable("part", parts));
  for (size_t index = 0; index < sums.size(); ++index)
    for (auto [vector, visit] : llvm::enumerate(walker.residentVisits())) {
      ReduceOp sum = sums[index];
      emitter.bind(sum, Expression{columnSum(index, vector), elementOf(sum), true});
      emitter.storeResults(positionOfResult(shader.context, sum), visit.flat, visit.condition);
    }
  emitter.finishHook("void storeColumnSums(uint part, uint thread)");
}

} // namespace

int64_t emitRowHook(Shader &shader, const RowWork &work, int64_t workgroupThreads) {
  shader.require(plan::Feature::SubgroupOperations);
  shader.constant("ROW_THREADS", work.threads);
  shader.constant("MAX_THREADS", workgroupThreads);
  shader.addHook(skeletonText("reduce_across.glsl"));
  Emitter emitter(shader);
  Index row = Index::variable("row", work.rows);
  RowWalker walker(emitter, work, row);
  HeadReductions heads(shader.context, emitter);
  if (work.onStart)
    work.onStart(emitter);

  SmallVector<unsigned> perRow, perHead, perElement;
  SmallVector<Value> stored;
  for (unsigned result : work.results) {
    Value value = shader.context.results()[result];
    if (sizeOf(value) == work.rows) {
      perRow.push_back(result);
    } else if (sizeOf(value) < work.rows * work.columns) {
      perHead.push_back(result);
    } else {
      perElement.push_back(result);
      stored.push_back(value);
    }
  }
  auto loadAhead = [&](ArrayRef<RowWalker::Visit> visits, ValueRange values) {
    for (const RowWalker::Visit &visit : visits)
      for (Value value : values)
        emitter.loadAhead(value, visit.flat);
  };
  loadAhead(walker.residentVisits(), stored);
  if (work.onVector)
    for (ReduceOp sum : shader.context.columnSums())
      loadAhead(walker.residentVisits(), sum.getInput());

  for (SmallVector<Accumulator> &pass : reductionPasses(shader.context.body(), KernelRoot::Row)) {
    llvm::erase_if(pass, [&](Accumulator &sum) { return heads.contains(sum.op); });
    if (pass.empty())
      continue;
    for (Accumulator &sum : pass)
      sum.declare(emitter, false);
    walker.walk([&](ArrayRef<RowWalker::Visit> visits) {
      for (Accumulator &sum : pass)
        loadAhead(visits, sum.op.getInput());
      for (const RowWalker::Visit &visit : visits)
        for (Accumulator &sum : pass) {
          Expression element = emitter.value(sum.op.getInput(), visit.flat);
          sum.add(emitter, (visit.flat.hasLane() ? element.asVector() : element).text, visit.condition);
        }
    });
    for (Accumulator &sum : pass) {
      emitter.line(joined("REDUCE_ACROSS(", sum.name, ", ", sum.function(), ", ROW_THREADS)"));
      Expression total = sum.total(emitter);
      emitter.bind(sum.op, total);
      if (work.onReduced)
        work.onReduced(emitter, sum.op, total);
    }
  }

  // Only products read its results, so nothing else in the kernel waits for them.
  auto quantizers = llvm::to_vector(shader.context.body().getOps<QuantizeRowsOp>());
  if (!quantizers.empty()) {
    shader.addHook(skeletonText("quantize_rows.glsl"));
    emitQuantize(emitter, walker, quantizers);
  }
  for (QuantizeRowsOp quantizer : quantizers)
    stored.push_back(quantizer.getInput());

  if (work.onVector)
    walker.walk([&](ArrayRef<RowWalker::Visit> visits) {
      for (const RowWalker::Visit &visit : visits)
        work.onVector(emitter, visit.flat, visit.condition);
    });
  emitter.line("if (!stores) return;");
  emitter.storeResults(perRow, row, "thread == 0u");
  if (!perElement.empty())
    walker.walk([&](ArrayRef<RowWalker::Visit> visits) {
      loadAhead(visits, stored);
      for (const RowWalker::Visit &visit : visits)
        emitter.storeResults(perElement, visit.flat, visit.condition);
    });
  if (!perHead.empty())
    walker.walk([&](ArrayRef<RowWalker::Visit> visits) {
      for (const RowWalker::Visit &visit : visits) {
        heads.reduceAll(visit.flat);
        std::string isFirst = joined("thread % ", heads.length() / kLanes, "u == 0u");
        emitter.storeResults(perHead, visit.flat.atLane(0) / heads.length(),
                             visit.condition.empty() ? isFirst : joined(visit.condition, " && ", isFirst));
      }
    });
  emitter.finishHook("void reduceRow(uint row, uint thread, bool stores)");
  return 2 * workgroupThreads;
}

KernelCode generateRow(const KernelContext &context) {
  auto config = context.config<RowConfigAttr>();
  ReductionSize size = context.rowSize();
  RowWork work{size.outer, size.length, config.getThreadsPerRow(), config.getVectorsInFlight(), allResults(context)};
  SmallVector<ReduceOp> sums = context.columnSums();
  int64_t threads = config.getThreads(), parts = sums.empty() ? work.rows : ReductionSize::of(sums.front()).outer;

  Shader shader(context);
  if (!sums.empty())
    addToColumnSums(shader, work, sums);
  shader.code.sharedBytes = emitRowHook(shader, work, threads);
  shader.constant("ROWS", work.rows);
  shader.launch(ceilDiv(parts, threads / work.threads), threads);
  if (sums.empty())
    return oneDispatch(shader.finish("row.glsl"));
  emitColumnSumHooks(shader, work, sums, parts);
  shader.constant("PARTS", parts);
  return oneDispatch(shader.finish("row_with_column_sums.glsl"));
}

KernelCode generateColumn(const KernelContext &context) {
  auto config = context.config<ColumnConfigAttr>();
  SmallVector<Accumulator> sums = reductionPasses(context.body(), KernelRoot::Column).front();
  ReductionSize size = ReductionSize::of(sums.front().op);
  int64_t length = size.length, inner = size.inner, items = size.outer * inner / config.getWidth();
  int64_t threads = config.getThreads(), down = config.getThreadsPerColumn(), unroll = config.getRowsInFlight();
  bool byVectors = config.getWidth() > 1;

  Shader shader(context);
  Emitter emitter(shader);
  Index output = byVectors ? Index::vector("item", items) : Index::variable("item", items);
  for (Accumulator &sum : sums)
    sum.declare(emitter, byVectors);
  bool isRagged = length % (unroll * down) != 0;
  emitter.block(joined("for (uint first = thread; first < ", length, "u; first += ", unroll * down, "u)"), [&] {
    for (int64_t step = 0; step < unroll; ++step) {
      std::string position = joined("first + ", step * down, "u");
      Index row = emitter.variable(isRagged ? joined("min(", position, ", ", length - 1, "u)") : position, length);
      for (Accumulator &sum : sums) {
        Expression element = emitter.value(sum.op.getInput(), (output / inner * length + row) * inner + output % inner);
        sum.add(emitter, (byVectors ? element.asVector() : element).text,
                isRagged ? joined(position, " < ", length, "u") : "");
      }
    }
  });
  for (Accumulator &sum : sums) {
    emitter.line(joined("REDUCE_DOWN(", sum.name, ", ", sum.function(), ")"));
    Expression total{sum.name, elementOf(sum.op), byVectors};
    emitter.bind(sum.op, total);
  }
  emitter.block("if (stores)", [&] { emitter.storeResults(allResults(context), output); });
  shader.addHook(skeletonText("reduce_down.glsl"));
  emitter.finishHook("void reduceColumn(uint item, uint thread, bool stores)");

  shader.constant("ITEMS", items);
  shader.constant("THREADS_DOWN", down);
  shader.code.sharedBytes = 16 * threads;
  shader.launch(ceilDiv(items, threads / down), threads);
  return oneDispatch(shader.finish("column.glsl"));
}

} // namespace hlx
