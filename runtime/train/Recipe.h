#pragma once

#include "runtime/data/DataOptions.h"
#include "runtime/plan/PlanFile.h"

#include <map>
#include <span>

namespace hlx::train {

/// The random key holds the step in 32 bits.
inline constexpr uint64_t kMaxSteps = INT32_MAX;

/// Recipe flags by name, without dashes, as they were typed. A checkpoint keeps them, so a resumed run needs none.
using Flags = std::map<std::string, std::string>;

enum class Optimizer { AdamW, Sgd, AdamW8, Muon };

/// How to train: the plan's defaults, changed by flags.
struct Recipe {
  static Recipe defaultsOf(const plan::TrainingDefaults *defaults);
  static Result<Recipe> from(const plan::TrainingDefaults *defaults, const Flags &flags);

  std::string dataFile;
  std::string validationFile;
  data::DataOptions data;
  double validationSplit = 0;
  bool shuffle = true;
  uint64_t seed = 0;
  uint64_t accumulation = 1;

  /// Where to stop. At most one is set.
  struct Length {
    std::optional<uint64_t> steps, epochs;
  };
  Length length;
  /// The schedule of a run that stops before this is still laid out over it, so stopping early changes nothing.
  Length plannedLength;

  Optimizer optimizer = Optimizer::AdamW;
  plan::Schedule schedule = plan::Schedule::Constant;
  double learningRate = 0, minLearningRate = 0;
  uint64_t warmupSteps = 0;
  std::optional<uint64_t> decaySteps;
  double muonMomentum = 0.95;
  double dpoBeta = 0.1;
  double beta1 = 0, beta2 = 0, epsilon = 0, weightDecay = 0, clipNorm = 0, dropout = 0;

  /// Zero leaves these to the trainer.
  uint64_t validateEvery = 0, checkpointEvery = 0;
  /// Zero is all of them.
  uint64_t validationBatches = 100;

  /// Takes one of the flags that change what a single step computes.
  Status setStepFlag(std::string_view name, const std::string &value);

  /// The entry that applies the optimizer.
  const char *updateEntry() const;
  /// Fails if the plan was compiled without it.
  Status checkOptimizer(const PlanFile &plan) const;
  /// Whether the optimizer uses the tensor of the plan's optimizer state.
  bool keepsState(std::string_view tensorName) const;

  /// Steps count from one. The schedule reaches its minimum at `lastDecayStep`.
  double learningRateAt(uint64_t step, uint64_t lastDecayStep) const;
  /// "AdamW, lr 0.001 ...", with everything that changes the arithmetic.
  std::string describe(uint64_t lastDecayStep) const;
};

struct RecipeFlag {
  const char *name;
  /// Null for a flag without a value.
  const char *placeholder;
  const char *help;
  /// Fails with what was expected.
  Status (*apply)(const std::string &value, Recipe &recipe);
  /// Whether it also serves the other uses of data, such as --show-data.
  bool isAboutData = false;
};

std::span<const RecipeFlag> recipeFlags();

/// The flags of a resumed run: those given now, and the stored ones that they do not replace.
Flags mergeFlags(Flags stored, const Flags &given);

/// Pairs of flags that exclude each other.
inline constexpr const char *kRivalFlags[][2] = {{"steps", "epochs"}, {"val-data", "val-split"}, {"beta1", "momentum"}};

} // namespace hlx::train
