#pragma once

#include "runtime/train/Batch.h"
#include "runtime/train/Trainer.h"

namespace hlx::bench {

struct Options {
  std::vector<std::string> entries;
  /// How long steps are timed. Half as long goes to warming up, since an idle GPU drops its clocks.
  double seconds = 2;
  bool timesLevels = true;
};

/// The dispatches that run the same code on the same grid.
struct KernelTime {
  std::string name;
  std::vector<std::string> sources;
  std::vector<const plan::Dispatch *> dispatches;
  /// Sums over one step.
  double seconds = 0, flops = 0, bytes = 0;
};

/// The levels that run the same kernels side by side.
struct LevelTime {
  /// Places in `Results::kernels`.
  std::vector<size_t> kernels;
  uint64_t count = 0;
  /// The sum over one step.
  double seconds = 0;
};

struct Results {
  std::string device, target;
  uint64_t deviceBytes = 0;
  /// Wall clock, with uploads and read-backs, while later steps are already queued.
  double stepSeconds = 0;
  /// The same, but each step is waited for before the next is queued.
  double latencySeconds = 0;
  /// Like `stepSeconds`, without uploads and read-backs.
  double computeSeconds = 0;
  /// Of the first few steps, if the entries compute a loss.
  std::vector<float> firstLosses;
  float lastLoss = 0;
  /// Each dispatch's median time behind a barrier of its own, laid end to end.
  std::vector<DispatchTime> dispatches;
  /// Slowest first.
  std::vector<KernelTime> kernels;
  /// Slowest first. Unlike the kernels' times, these add up to the step's.
  std::vector<LevelTime> levels;
};

/// Valid values for each of the model's inputs that the session reads.
Batch randomBatch(const Session &session, uint64_t seed);

/// The results point into the session's plan.
Result<Results> measure(train::Trainer &trainer, const Batch &batch, const Options &options);

std::string toTable(const Results &results);
std::string toJson(const Results &results);
/// For chrome://tracing and Perfetto.
std::string toChromeTrace(const Results &results);

} // namespace hlx::bench
