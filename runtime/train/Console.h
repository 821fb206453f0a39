#pragma once

#include "runtime/support/Status.h"
#include "runtime/train/StepResult.h"

namespace hlx::train {

/// Sums over a run of steps.
struct Tally {
  uint64_t steps = 0, tokens = 0;
  Scores scores;
  double seconds = 0, exchangeSeconds = 0;

  void add(const StepResult &result);
  double meanLoss() const { return scores.loss / steps; }
  /// "1,234,567 tokens/s"
  std::string describeSpeed() const;
};

/// "0.42 s", "12.3 s", "4m 05s" or "3h 20m"
std::string describeDuration(double seconds);

/// What a person sees on standard error: a line for each epoch and validation, and between them a progress bar on a
/// terminal, or a line now and then in a pipe.
class Console {
public:
  /// Only one rank's console is not silent. `logEvery` is in steps, or zero to go by the clock.
  Console(bool isSilent, uint64_t logEvery);
  Console(const Console &) = delete;
  Console &operator=(const Console &) = delete;
  ~Console() { clearBar(); }

  void print(const std::string &line);
  void start(Position from, uint64_t lastStep, uint64_t epochSize, uint64_t examplesPerStep);
  void show(const StepResult &result);

private:
  std::string describeStep(const StepResult &result) const;
  std::string describeTimeLeft(const StepResult &result) const;
  void drawBar(const StepResult &result);
  void clearBar();

  bool isSilent, hasBar;
  uint64_t logEvery;
  uint64_t lastStep = 0, epochSize = 1, epochsDone = 0, lastEpoch = 0;
  Tally run, epoch, sinceLine, sinceBar;
  bool isBarShown = false;
};

} // namespace hlx::train
