// The case table and random graphs on a device, against the interpreter.
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/System.h"
#include "test/kernels/Device.h"
#include "test/support/Cases.h"

namespace hlx::testing {
namespace {

struct Trial {
  Case item;
  Target target;
  FuseMode fuse;
};

std::ostream &operator<<(std::ostream &out, const Trial &trial) {
  const char *mode = trial.fuse == FuseMode::Auto ? "fused" : trial.fuse == FuseMode::All ? "forced" : "unfused";
  return out << trial.item.name << '_' << targetName(trial.target).str() << '_' << mode;
}

template <typename... Ops>
bool hasOp(const Example &example) {
  bool found = false;
  example.model.module.get().walk([&](Operation *op) { found |= isa<Ops...>(op); });
  return found;
}

/// Without a product, all targets and both kinds of fusion give the same kernels.
std::vector<Trial> trialsOf(const Cases &cases, ArrayRef<FuseMode> modes) {
  std::vector<Trial> trials;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  for (const Case &item : cases) {
    Example example = Graph::build(context, item.body);
    bool hasProduct = hasOp<MatmulOp, GroupedMatmulOp, ConvolutionOp, AttentionOp>(example);
    bool hasChoices = (hasProduct && hasOp<NormOp, UnaryOp>(example)) || modes.size() == 1;
    for (Target target : kAllTargets)
      for (FuseMode fuse : modes)
        if ((hasProduct || target == Target::Portable) && (hasChoices || fuse != FuseMode::All))
          trials.push_back({item, target, fuse});
  }
  return trials;
}

class KernelTest : public ::testing::TestWithParam<Trial> {
protected:
  /// A target that the device lacks is still compiled, which validates its SPIR-V and its barriers. Its numbers are not
  /// checked, so the test counts as skipped.
  static void reportCompiledOnly() {
    GTEST_SKIP() << "compiled only: the device does not run " << targetName(GetParam().target).str();
  }

  Status check(BackendOptions backend = {}, uint64_t maxSubmission = 0, const std::string &profile = "") {
    Target target = GetParam().target;
    backend.fuse = GetParam().fuse;
    HLX_ASSIGN(
        auto plan,
        DeviceRun::compile(
            example, {.lossChunk = lossChunk, .fewestRepeatedElements = 0, .targets = {target}, .backend = backend}));
    EXPECT_LE(plan->table().programs()->Get(0)->max_shared_bytes(), limitsOf(target).sharedBytes);
    EXPECT_TRUE(hasKernel(*plan, expectedKernel));
    if (!runsOnDevice(target)) {
      reportCompiledOnly();
      return {};
    }
    std::vector<std::string> entries{step::kForwardEntry};
    if (example.trains())
      entries.emplace_back(step::kGradientsEntry);
    HLX_ASSIGN(DeviceRun device,
               DeviceRun::open(plan, target, entries, backend.limits.maxGridAxis, maxSubmission, profile));
    Contents contents = startingContents(example), results;
    HLX_TRY(device.set(contents));
    if (example.trains())
      HLX_TRY(device.run(step::kGradientsEntry, plan::Role::Gradient, results));
    HLX_TRY(device.run(step::kForwardEntry, {plan::Role::Output, plan::Role::State}, results));
    expectAgreement(results, interpret(*withTraining(example), contents), toleranceOf(target));
    return {};
  }

  /// Overrides of the cost model, and the profile whose variants run.
  using Way = std::pair<std::vector<std::string>, std::string>;

  void checkEach(ArrayRef<Way> ways) {
    for (const auto &[tuning, profile] : ways) {
      Status status = check({.tuning = tuning}, 0, profile);
      EXPECT_TRUE(status.ok()) << ::testing::PrintToString(tuning) << profile << ": " << status.message();
    }
  }

  void checkOnHopper(const std::vector<std::string> &tuning) { checkEach(Way(tuning, "hopper")); }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Example example = Graph::build(context, GetParam().item.body);
  int64_t lossChunk = 0;
  SmallVector<StringRef> expectedKernel;
};

TEST_P(KernelTest, MatchesInterpreter) {
  // lavapipe's own profile compiles twice as fast, but has no product of two stages. The plain products take Hopper's.
  Status status = check({}, 0, GetParam().item.name.starts_with("matmul_") ? "hopper" : "");
  EXPECT_TRUE(status.ok()) << status.message();
}

/// Grids fold over three axes, nearly every tensor has an arena of its own, and every workgroup a submission.
using SmallLimitsTest = KernelTest;

TEST_P(SmallLimitsTest, MatchesInterpreter) {
  Status status = check({.limits = {.maxArenaBytes = 4096, .maxGridAxis = 7}}, 1);
  EXPECT_TRUE(status.ok()) << status.message();
}

/// The cost model would give these small products only its smallest tiles.
using LargeTileTest = KernelTest;

TEST_P(LargeTileTest, MatchesInterpreter) {
  std::vector<std::string> tiles{usesMatrixUnits(GetParam().target) ? "2x128x128x32x128" : "1x128x128x8x256"};
  // This one passes through shared memory in halves.
  if (usesMatrixUnits(GetParam().target))
    tiles.emplace_back("2x128x128x64x128");
  // Tensor addressing takes no grouped product, and an override that nothing follows is refused.
  if (GetParam().target == Target::Coopmat2 && !hasOp<GroupedMatmulOp>(example))
    tiles.insert(tiles.end(), {"3x128x128x64x256", "3x128x256x64x256"});
  for (const std::string &tile : tiles) {
    Status status = check({.tuning = {"matmul=" + tile}}, 0, "hopper");
    EXPECT_TRUE(status.ok()) << tile << ": " << status.message();
  }
}

/// The cost model takes three quarters of a tile's rows only where the tiles fill a large GPU.
using ShortTileTest = KernelTest;

TEST_P(ShortTileTest, MatchesInterpreter) {
  if (!usesMatrixUnits(GetParam().target))
    GTEST_SKIP() << "only matrix units have this tile";
  checkOnHopper({"matmul=2x96x128x64x128"});
}

using ShortTransposedTileTest = KernelTest;

TEST_P(ShortTransposedTileTest, MatchesInterpreter) {
  if (!usesMatrixUnits(GetParam().target))
    GTEST_SKIP() << "only matrix units have this tile";
  // On lavapipe a subgroup then has 6 x 2 matrices, as on NVIDIA in the tile above. No long strip divides them.
  const char *tile = GetParam().target == Target::Coopmat ? "matmul=2x48x256x64x128" : "matmul=2x96x128x64x128";
  checkOnHopper({"fragment_columns=1", tile});
}

/// The cost model shares out a tile's K among subgroups only where K is long.
using TeamsTest = KernelTest;

TEST_P(TeamsTest, MatchesInterpreter) {
  if (!usesMatrixUnits(GetParam().target))
    GTEST_SKIP() << "only matrix units have this tile";
  checkOnHopper({"matmul=2x16x16x256x128"});
}

/// The cost model takes fragments only for many rows, and only on `coopmat2`.
using FragmentsTest = KernelTest;

TEST_P(FragmentsTest, MatchesInterpreter) {
  if (!usesMatrixUnits(GetParam().target))
    GTEST_SKIP() << "only matrix units have fragments";
  // Tiles of 256 threads have two stages, and the others one.
  std::vector<std::pair<std::string, std::string>> ways{{"fragment_rows=1", "2x32x32x64x128"},
                                                        {"fragment_columns=1", "2x64x64x64x256"}};
  if (GetParam().target == Target::Coopmat2)
    for (const char *side : {"fragment_rows=1", "fragment_columns=1"})
      ways.insert(ways.end(), {{side, "2x128x256x64x256"}, {side, "2x128x128x64x128"}});
  // The chunks of a loss are products with one group of rows.
  lossChunk = 256;
  for (const auto &[side, tile] : ways) {
    // Groups of rows take fragments only on the right.
    if (hasOp<GroupedMatmulOp>(example) && side == "fragment_columns=1")
      continue;
    Status status = check({.tuning = {side, "matmul=" + tile}}, 0, "hopper");
    EXPECT_TRUE(status.ok()) << side << ' ' << tile << ": " << status.message();
  }
}

/// The cost model would store the gradient of the scores for all these short rows, and give them its smallest tiles.
using AttentionWaysTest = KernelTest;

TEST_P(AttentionWaysTest, MatchesInterpreter) {
  Target target = GetParam().target;
  if (!usesMatrixUnits(target))
    GTEST_SKIP() << "only matrix units have several ways";
  std::vector<Way> ways{{{"score_grad_bytes=1", "attention_forward=128x32x128"}, ""}};
  if (target == Target::Coopmat2)
    ways.insert(ways.end(),
                {{{"attention_forward=128x64x256", "attention_key_grad=128x16x256", "matmul=2x128x128x64x128"}, ""},
                 {{"attention_forward=64x64x128", "attention_query_grad=128x32x256"}, ""}});
  else
    ways.insert(ways.end(), {{{"score_grad_bytes=1"}, "generic"}, {{}, "generic"}});
  checkEach(ways);
}

/// The cost model leaves such short sums to one kernel, so they are forced. A subgroup has some of a partial sum's
/// rows, or all of them, or those of several.
using PartialSumsTest = KernelTest;

TEST_P(PartialSumsTest, MatchesInterpreter) {
  Target target = GetParam().target;
  if (!usesMatrixUnits(target))
    GTEST_SKIP() << "only kernels on matrix units take these sums";
  std::vector<Way> ways{{{}, "hopper"}};
  expectedKernel = {hasOp<AttentionOp>(example) ? "attention_grad" : "matmul", "column_sum"};
  if (hasOp<AttentionOp>(example)) {
    if (areTargetsChosen())
      ways.push_back({{"score_grad_bytes=1", "attention_key_grad=64x16x64"}, "hopper"});
    if (target != Target::Coopmat2)
      ways.push_back({{"score_grad_bytes=1"}, "generic"});
  } else {
    ways.insert(ways.end(), {{{"matmul=2x64x16x128x256"}, "hopper"},
                             {{"matmul=2x128x128x32x64"}, "hopper"},
                             {{"matmul=2x64x64x64x128", "fragment_rows=1"}, "hopper"}});
  }
  checkEach(ways);
}

using ChunkedLossTest = KernelTest;

TEST_P(ChunkedLossTest, MatchesInterpreter) {
  lossChunk = 128;
  Status status = check();
  EXPECT_TRUE(status.ok()) << status.message();
}

/// The variants for other GPUs than the device, on its own matrix shape. One profile stands for each that has other
/// registers; the rest differ only in which of these tiles they pick.
using ProfileTest = KernelTest;

TEST_P(ProfileTest, MatchesInterpreter) {
  bool hasMatrices = usesMatrixUnits(GetParam().target);
  if (GetParam().target == Target::Coopmat2)
    GTEST_SKIP() << "coopmat2 has no variants";
  for (const char *profile : {hasMatrices ? "rdna3" : "rdna2", hasMatrices ? "generic" : "intel_integrated"}) {
    // The cost model would give these small products only AMD's smallest tiles.
    std::vector<std::string> tuning;
    if (profile == StringRef("rdna3"))
      tuning.emplace_back("matmul=2x128x128x32x256");
    Status status =
        check({.tuning = hasOp<MatmulOp, GroupedMatmulOp>(example) ? tuning : std::vector<std::string>()}, 0, profile);
    EXPECT_TRUE(status.ok()) << profile << ": " << status.message();
  }
}

/// Tells a fault in precision or fusion from one in a shader, and is quick enough for many more random graphs.
using LoweringTest = KernelTest;

TEST_P(LoweringTest, KernelRegionsMatchInterpreter) {
  CompileOptions options{.loss = example.loss(), .targets = {GetParam().target}, .backend = {.fuse = GetParam().fuse}};
  Contents contents = startingContents(example), expected = interpret(*withTraining(example), contents);
  PipelineRunner runner;
  ASSERT_TRUE(succeeded(buildStep(*example.model.module, options, runner)));
  FailureOr<std::vector<TargetBuild>> builds = lowerForTargets(*example.model.module, options, runner);
  ASSERT_TRUE(succeeded(builds));
  expectAgreement(interpret(*builds->front().kernels, contents), expected, toleranceOf(GetParam().target));
}

auto valuesOf(const Cases &cases, ArrayRef<FuseMode> modes = {FuseMode::Auto, FuseMode::All, FuseMode::None}) {
  return ::testing::ValuesIn(trialsOf(cases, modes));
}

/// lavapipe takes seconds to compile each kernel. To keep the checks short, the trials that are most like others run
/// only if targets are chosen.
bool alwaysRuns(const Trial &trial) {
  StringRef name = trial.item.name;
  if (usesF16(trial.target) && trial.fuse != FuseMode::Auto)
    return false;
  // Only its products differ from those of `portable`.
  if (trial.target == Target::PackedF16)
    return name.starts_with("matmul_") || llvm::is_contained({"attention_block", "grouped_rows", "random_0"}, name);
  // These differ from other cases only in their hooks, which `portable` runs too.
  constexpr StringRef kAlikeOnMatrices[] = {"adapter_of_rank_5",
                                            "as_many_rows_as_classes",
                                            "attention_decode",
                                            "attention_learned_bias",
                                            "attention_padded_by_lowest_float",
                                            "convolution_dilated",
                                            "every_row_scored",
                                            "feed_forward_swiglu",
                                            "head_with_log_sum",
                                            "random_",
                                            "sibling_products",
                                            "tied_"};
  if (trial.target == Target::Coopmat)
    return name == "random_0" ||
           llvm::none_of(kAlikeOnMatrices, [&](StringRef start) { return name.starts_with(start); });
  // Decomposed, attention is primitives that have their own cases.
  return trial.fuse != FuseMode::None || !name.starts_with("attention_") || name == "attention_block";
}

auto valuesForDevice(const Cases &cases, ArrayRef<FuseMode> modes = {FuseMode::Auto, FuseMode::All, FuseMode::None}) {
  std::vector<Trial> trials = trialsOf(cases, modes);
  llvm::erase_if(trials, [](const Trial &trial) { return !areTargetsChosen() && !alwaysRuns(trial); });
  return ::testing::ValuesIn(trials);
}

Cases seededCases() { return randomCases(0, std::stoi(environmentVariable("HLX_TEST_SEEDS").value_or("8"))); }

Cases casesNamed(ArrayRef<StringRef> names, ArrayRef<StringRef> forChosenTargets = {}) {
  Cases cases = smallCases();
  llvm::erase_if(cases, [&](const Case &item) {
    return !llvm::is_contained(names, item.name) &&
           !(areTargetsChosen() && llvm::is_contained(forChosenTargets, item.name));
  });
  return cases;
}

Cases casesOfEveryKernel() {
  return casesNamed({"attention_block", "cross_entropy", "embedding", "feed_forward_gelu", "grouped_rows",
                     "sum_of_long_columns", "softmax_top_10_of_long_rows"});
}

Cases casesOfProducts() {
  Cases cases = casesNamed({}, {"feed_forward_gelu", "grouped_rows", "adapter_of_rank_16", "gate_with_adapters"});
  cases.push_back(
      {"product_over_a_tile", [](Graph &g) { g.output(g.matmul(g.weight({136, 200}), g.weight({200, 144}))); }});
  return cases;
}

/// With its gradients, the product has each operand in both orders. No side is whole matrices.
Cases casesOfFragments() {
  Cases cases = casesNamed({"gate_with_adapters"}, {"feed_forward_gelu", "grouped_rows", "adapter_of_rank_16",
                                                    "matmul_batched", "gate_trained", "gate_trained_by_inputs"});
  cases.push_back({"ragged_product", [](Graph &g) { g.output(g.matmul(g.weight({136, 203}), g.weight({203, 141}))); }});
  cases.push_back(
      {"head_with_few_labels", [](Graph &g) {
         Elements labels(512, step::kIgnoredLabel);
         for (size_t row = 0; row < labels.size(); row += 5)
           labels[row] = double(row % 37);
         g.output(
             g.crossEntropy(g.matmul(g.weight({512, 32}), g.weight({32, 37})), g.intsOf({512}, labels)).getLosses());
       }});
  return cases;
}

Cases casesOfTeams() {
  Cases cases = casesNamed({"adapter_of_rank_40", "gate_of_halves"}, {"feed_forward_gelu", "attention_block"});
  cases.push_back({"long_product", [](Graph &g) { g.output(g.matmul(g.floats({21, 1160}), g.floats({1160, 19}))); }});
  return cases;
}

Cases casesOfTiles() {
  return casesNamed({"adapter_of_rank_16", "attention_block"}, {"feed_forward_gelu", "grouped_rows"});
}

Cases casesOfMasks() {
  return casesNamed({"attention_packed"}, {"attention_across", "attention_causal_grouped", "attention_dropout",
                                           "attention_padded_by_infinity", "attention_window_and_softcap"});
}

/// Only so many rows fill the GPU when a few of them go to each workgroup.
Cases casesOfColumnSumsInRows() {
  return {{"layer_norm_of_many_rows", [](Graph &g) {
             constexpr int64_t kWidth = 288;
             Value biased = g.add(g.floats({8192, kWidth}), g.weight({kWidth}));
             Value normed = g.norm(NormKind::Layer, biased, 1e-5).getResult();
             g.output(g.add(g.mul(normed, g.weight({kWidth})), g.weight({kWidth})));
           }}};
}

Cases casesOfPartialSums() {
  auto gainAndBias = [](Graph &g) {
    Value scaled = g.add(g.mul(g.floats({192, 140}), g.weight({140})), g.weight({140}));
    g.output(g.matmul(g.unary(UnaryKind::Gelu, scaled), g.floats({140, 40})));
  };
  // No tile ends with the rows or with a head.
  auto biasOfHeads = [](Graph &g) {
    Value joined = g.add(g.floats({2, 41, 240}), g.weight({240}));
    auto heads = [&](int64_t part) { return g.reshape(g.slice(joined, 2, 80 * part, 80), {2, 41, 2, 40}); };
    g.output(g.attention(heads(0), heads(1), heads(2), {.scale = 0.2, .ahead = 0}).getResult());
  };
  auto biasOfValues = [](Graph &g) {
    Value query = g.floats({1, 32, 1, 16}), key = g.floats({1, 48, 1, 16});
    g.output(g.attention(query, key, g.add(g.floats({1, 48, 1, 16}), g.weight({16})), {.scale = 0.25}).getResult());
  };
  Cases cases{{"gain_and_bias", gainAndBias}, {"bias_of_heads", biasOfHeads}};
  if (areTargetsChosen())
    cases.push_back({"bias_of_values", biasOfValues});
  return cases;
}

/// Without gradients, so that every left operand lies along K. A transposed product needs that of the right ones.
Cases casesOfShortTiles(bool rightLiesAlongK) {
  return {{"gated_product_with_adapter", [=](Graph &g) {
             auto right = [&](int64_t k) {
               return rightLiesAlongK ? g.swapAxes(g.floats({140, k}), 0, 1) : g.floats({k, 140});
             };
             Value adapter = g.matmul(g.floats({200, 16}), right(16));
             Value product = g.add(g.matmul(g.floats({200, 136}), right(136)), adapter);
             g.output(g.mul(g.add(product, g.floats({140})), g.floats({200, 140})));
           }}};
}

const ::testing::PrintToStringParamName kNamed;

INSTANTIATE_TEST_SUITE_P(Table, KernelTest, valuesForDevice(smallCases()), kNamed);
INSTANTIATE_TEST_SUITE_P(Random, KernelTest, valuesForDevice(seededCases()), kNamed);
INSTANTIATE_TEST_SUITE_P(Long, KernelTest, valuesOf(longCases(100), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Sums, KernelTest, valuesOf(casesOfColumnSumsInRows(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Large, KernelTest, valuesOf(areTargetsChosen() ? largeCases() : Cases(), FuseMode::Auto),
                         kNamed);
INSTANTIATE_TEST_SUITE_P(Table, SmallLimitsTest, valuesOf(casesOfEveryKernel(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, LargeTileTest, valuesOf(casesOfProducts(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, ShortTileTest, valuesOf(casesOfShortTiles(false), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, ShortTransposedTileTest, valuesOf(casesOfShortTiles(true), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, TeamsTest, valuesOf(casesOfTeams(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, FragmentsTest, valuesOf(casesOfFragments(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, AttentionWaysTest, valuesOf(casesOfMasks(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, PartialSumsTest, valuesOf(casesOfPartialSums(), FuseMode::All), kNamed);
INSTANTIATE_TEST_SUITE_P(Heads, ChunkedLossTest, valuesForDevice(lossCases(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, ProfileTest, valuesOf(casesOfTiles(), FuseMode::Auto), kNamed);
INSTANTIATE_TEST_SUITE_P(Table, LoweringTest, valuesOf(smallCases()), kNamed);
INSTANTIATE_TEST_SUITE_P(Random, LoweringTest, valuesOf(randomCases(0, 100)), kNamed);

} // namespace
} // namespace hlx::testing
