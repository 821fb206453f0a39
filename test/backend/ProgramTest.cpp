#include "compiler/backend/Backend.h"
#include "compiler/backend/schedule/HazardVerifier.h"
#include "compiler/backend/schedule/Schedule.h"
#include "compiler/driver/Compile.h"
#include "compiler/ir/ModuleEditor.h"

#include "mlir/IR/OwningOpRef.h"

#include <gtest/gtest.h>

#include <numeric>

namespace hlx {
namespace {

class ProgramTest : public testing::Test {
protected:
  ProgramTest() {
    context.loadDialect<HlxDialect>();
    module = ModuleOp::create(mlir::UnknownLoc::get(&context));
    editor.emplace(*module);
    b.emplace(editor->addEntry("forward"));
  }

  Value input(ArrayRef<int64_t> shape) {
    return b->read(editor->addBuffer(Role::Input, "x", RankedTensorType::get(shape, b->getF32Type())));
  }
  void output(Value value) { b->write(editor->addBuffer(Role::Output, "y", typeOf(value)), value); }

  /// `length` products, each of which needs the one before.
  void chain(int length) {
    Value x = input({256, 64}), w = input({64, 64});
    for (int link = 0; link < length; ++link)
      x = b->matmul(x, w);
    output(x);
  }

  plan::ProgramT build(const BackendOptions &options = {}) {
    PipelineRunner runner;
    auto builds = lowerForTargets(*module, {.targets = {options.target}, .backend = options}, runner);
    EXPECT_TRUE(succeeded(builds) && succeeded(generateCode(*builds)));
    return std::move(builds->front().compiled.program);
  }

  MLIRContext context;
  mlir::OwningOpRef<ModuleOp> module;
  std::optional<ModuleEditor> editor;
  std::optional<Builder> b;
};

TEST_F(ProgramTest, TheVerifierCatchesEachMissingBarrier) {
  chain(4);
  plan::ProgramT program = build();
  ASSERT_TRUE(verifyHazards(program).ok());
  for (const auto &dispatch : llvm::drop_begin(program.entries[0]->dispatches)) {
    ASSERT_TRUE(dispatch->barrier);
    dispatch->barrier = false;
    Status status = verifyHazards(program);
    ASSERT_FALSE(status.ok());
    EXPECT_NE(status.message().find("no barrier"), std::string::npos);
    dispatch->barrier = true;
  }
}

TEST_F(ProgramTest, IndependentKernelsShareABarrier) {
  Value x = input({64, 64}), h = b->matmul(x, x);
  output(b->matmul(h, input({64, 32})));
  output(b->matmul(h, input({64, 48})));
  plan::ProgramT program = build();
  auto barriers = llvm::map_to_vector(program.entries[0]->dispatches, [](const auto &one) { return one->barrier; });
  EXPECT_EQ(barriers, (SmallVector<bool>{false, true, false}));
}

TEST_F(ProgramTest, ThePartsOfAConcatenationAreWrittenTogether) {
  Value x = input({64, 64});
  Value joined = b->concat({b->matmul(x, input({64, 16})), b->matmul(x, input({64, 32}))}, 1);
  output(b->matmul(joined, input({48, 64})));
  plan::ProgramT program = build();
  const auto &dispatches = program.entries[0]->dispatches;
  auto barriers = llvm::map_to_vector(dispatches, [](const auto &one) { return one->barrier; });
  ASSERT_EQ(barriers, (SmallVector<bool>{false, false, true}));

  auto verifyWithRows = [&](uint64_t firstBytes, uint64_t secondBytes) {
    RowsOfBindings rows;
    for (const auto &dispatch : ArrayRef(dispatches).take_front(2)) {
      bool isFirst = dispatch->flops == 2 * 64 * 64 * 16;
      rows[{dispatch.get(), dispatch->bindings.size() - 1}] = {isFirst ? firstBytes : secondBytes, 4 * 48};
    }
    return verifyHazards(program, rows).ok();
  };
  EXPECT_TRUE(verifyWithRows(4 * 16, 4 * 32));
  EXPECT_FALSE(verifyWithRows(4 * 17, 4 * 32));
  EXPECT_FALSE(verifyWithRows(4 * 16, 4 * 33));
}

TEST_F(ProgramTest, ASmallStateIsSavedBesideTheFirstKernel) {
  BufferOp state = editor->addBuffer(Role::State, "state", RankedTensorType::get({4}, b->getF32Type()));
  Value sums = b->sum(input({64, 4}), {0});
  b->write(state, b->mul(b->reverse(b->read(state), 0), b->reverse(sums, 0)));
  plan::ProgramT program = build();
  auto barriers = llvm::map_to_vector(program.entries[0]->dispatches, [](const auto &one) { return one->barrier; });
  EXPECT_EQ(barriers, (SmallVector<bool>{false, false, true}));
}

constexpr uint64_t kBytes = 4 << 20;

Task task(ArrayRef<size_t> reads, size_t written, uint64_t flops) {
  Task made{.accesses = {{{written, 0, kBytes}, false, true}}, .flops = flops};
  for (size_t block : reads)
    made.accesses.push_back({{block, 0, kBytes}, true, false});
  return made;
}

TEST(Levels, ASumThatNothingWaitsForRunsBesideTheNextLargeProduct) {
  enum : size_t { Saved, Parts, Gradient, First, Second, Result, Count };
  std::vector<Block> blocks(Count, {.size = kBytes});
  blocks[Gradient].isTemporary = false;
  auto levelOfSum = [&](const Task &product) {
    return assignLevels({task({}, Parts, 1), task({}, Saved, 1), task({}, First, 1), task(Parts, Gradient, 0),
                         task({Saved, First}, Second, 1), product},
                        blocks)[3];
  };
  Task large = task(Second, Result, 10000 * kBytes), attention = large;
  attention.endsEvenly = true;
  EXPECT_EQ(levelOfSum(large), 2U);
  EXPECT_EQ(levelOfSum(task(Second, Result, kBytes)), 1U) << "a small product would not hide it";
  EXPECT_EQ(levelOfSum(attention), 1U) << "attention leaves nothing idle";
  EXPECT_EQ(levelOfSum(task({Second, Gradient}, Result, 10000 * kBytes)), 1U) << "the product waits for it";
  blocks[Result].size = 8 * kBytes;
  EXPECT_EQ(levelOfSum(large), 1U) << "it would raise the peak of memory";
}

TEST(Levels, AWeightIsPreparedBesideTheLastLargeProductBeforeItsUse) {
  enum : size_t { Weight, Copy, First, Second, Third, Result, Count };
  std::vector<Block> blocks(Count, {.size = kBytes});
  blocks[Weight].isTemporary = false;
  auto levelOfCopy = [&](uint64_t flops, uint64_t firstBytes) {
    blocks[First].size = firstBytes;
    return assignLevels({task(Weight, Copy, 0), task({}, First, flops), task(First, Second, flops),
                         task(Second, Third, 0), task({Third, Copy}, Result, flops)},
                        blocks)[0];
  };
  EXPECT_EQ(levelOfCopy(1000 * kBytes, kBytes), 1U);
  EXPECT_EQ(levelOfCopy(kBytes, kBytes), 2U) << "beside small products it would only hold memory for longer";
  EXPECT_EQ(levelOfCopy(1000 * kBytes, 4 * kBytes), 2U) << "it would raise the peak of memory";
}

TEST_F(ProgramTest, DeadTensorsGiveUpTheirMemoryAndEqualKernelsShareAModule) {
  chain(20);
  plan::ProgramT program = build();
  EXPECT_EQ(program.arenas.back(), 2U * 256 * 64 * 4);
  EXPECT_EQ(program.modules.size(), 1U);
}

TEST_F(ProgramTest, ArenasAndGridsStayWithinTheirLimits) {
  chain(3);
  output(b->unary(UnaryKind::Exp, input({16000})));
  plan::ProgramT program = build({.limits = {.maxArenaBytes = 100000, .maxGridAxis = 3}});
  for (uint64_t arena : program.arenas)
    EXPECT_LE(arena, 100000U);
  for (const auto &dispatch : program.entries[0]->dispatches)
    EXPECT_LE(*llvm::max_element(dispatch->variants[0]->grid), 3U);
}

TEST_F(ProgramTest, AttentionNeedsNoMemoryForScores) {
  Value x = input({1, 8192, 1, 64});
  output(b->attention(x, x, x, {.ahead = 0}).getResult());
  plan::ProgramT program = build();
  EXPECT_LT(std::accumulate(program.arenas.begin(), program.arenas.end(), uint64_t(0)), 3U * 8192 * 64 * 4);
}

} // namespace
} // namespace hlx
