#include "compiler/models/generation/Sampling.h"
#include "runtime/plan/GenerateProtocol.h"
#include "test/models/support/Models.h"

#include <gtest/gtest.h>

#include <numeric>

namespace hlx::test {
namespace {

using namespace generate;

constexpr int64_t kCandidates = 200, kDraws = 1500;

struct Settings {
  double temperature, topK, topP, minP = 0;
};

/// The distribution by sorting, as `transformers` computes it.
Elements expectedShares(const Elements &logits, const Settings &settings) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](size_t left, size_t right) { return logits[left] > logits[right]; });
  order.resize(size_t(settings.topK));
  auto weight = [&](size_t token) { return std::exp(logits[token] / settings.temperature); };
  double total = 0, kept = 0;
  for (size_t token : order)
    total += weight(token);
  Elements shares(logits.size());
  for (size_t token : order)
    if (kept < settings.topP * total && weight(token) >= settings.minP * weight(order[0]))
      kept += shares[token] = weight(token);
  for (double &share : shares)
    share /= kept;
  return shares;
}

class Sampling : public testing::Test {
protected:
  Sampling() {
    context.loadDialect<HlxDialect>();
    module = ModuleOp::create(mlir::UnknownLoc::get(&context));
    ModuleEditor editor(*module);
    addSamplers(editor, context, kCandidates, 16);
    interpreter.emplace(*module);
    logits[17] = -INFINITY;
  }

  void configure(const Settings &settings) {
    interpreter->set(kLogits, logits);
    interpreter->set(kSampling, {settings.temperature, settings.topK, settings.topP, settings.minP});
  }

  void expectDistribution(const char *entry, const Settings &settings) {
    Elements counts(kCandidates), shares = expectedShares(logits, settings);
    for (int64_t draw = 0; draw < kDraws; ++draw) {
      interpreter->run(entry);
      ++counts.at(size_t(interpreter->get(kCursor)[Token]));
    }
    // Five standard deviations of a count, and slack for the rare tokens, whose counts are skewed.
    for (auto [count, share] : llvm::zip(counts, shares))
      EXPECT_NEAR(count, share * kDraws, share > 0 ? 5 * std::sqrt(share * (1 - share) * kDraws) + 2 : 0);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<ModuleOp> module;
  std::optional<Interpreter> interpreter;
  Elements logits = normalValues(kCandidates, 2, 1);
};

TEST_F(Sampling, GreedyTakesTheFirstOfTheLikeliestAndMovesTheCursor) {
  logits[150] = logits[40] = 30;
  configure({1, 1, 1});
  interpreter->set(kCursor, {9, 4, 6, 2});
  interpreter->run(kSampleFewEntry);
  EXPECT_EQ(interpreter->get(kCursor), (Elements{9, 5, 7, 40}));
}

TEST_F(Sampling, FewCandidatesFollowTheirDistribution) {
  for (Settings settings : {Settings{1.5, 12, 0.8}, Settings{1.5, 100, 1, 0.3}}) {
    configure(settings);
    expectDistribution(kSampleFewEntry, settings);
  }
}

TEST_F(Sampling, AllCandidatesFollowTheirDistribution) {
  for (Settings settings : {Settings{0.7, kCandidates, 1}, Settings{2, 150, 0.6}, Settings{2, kCandidates, 1, 0.3}}) {
    configure(settings);
    interpreter->run(kCutoffEntry);
    expectDistribution(kSampleAllEntry, settings);
  }
}

TEST_F(Sampling, TheCutoffKeepsExactlyTheTokensThatSortingKeeps) {
  logits[18] = std::numeric_limits<float>::lowest();
  logits[19] = -1e9;
  logits[20] = -1e4;
  for (double topK : {129, 170, 196, 200})
    for (double topP : {1e-6, 0.5, 0.95, 1.0}) {
      configure({3, topK, topP});
      interpreter->run(kCutoffEntry);
      double cutoff = interpreter->get(kCutoff).front();
      for (auto [logit, share] : llvm::zip(logits, expectedShares(logits, {3, topK, topP})))
        EXPECT_EQ(logit >= cutoff, share > 0) << "top-k " << topK << ", top-p " << topP;
    }
}

} // namespace
} // namespace hlx::test
